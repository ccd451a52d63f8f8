"""Reads the predictions for the report: counts by type, and gold and given types to score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wikityper.classifier.scorer import IGNORED
from wikityper.common.arrays import spans
from wikityper.common.parquet import row_groups
from wikityper.corpus.corpus import Corpus
from wikityper.corpus.labels.matching import UNLABELLED
from wikityper.corpus.labels.splits import Labels
from wikityper.corpus.taxonomy import Taxonomy

ROWS_PER_BATCH = 16_384


class OtherTaxonomyError(Exception):
    """What was saved names types that the workspace no longer has."""


class Pairs(NamedTuple):
    """(page, type) pairs as two arrays, sorted by page."""

    pages: np.ndarray
    types: np.ndarray

    def keys(self) -> np.ndarray:
        return self.pages.astype(np.int64) << 32 | self.types

    def where(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(self.pages[chosen], self.types[chosen])

    def padded(self, pages: np.ndarray, type_: int) -> tuple["Pairs", np.ndarray]:
        """With this type for each of the pages that has none, sorted; and the sorting order."""
        lacking = np.setdiff1d(pages, self.pages)
        types = np.append(self.types, np.full(len(lacking), type_))
        whole = Pairs(np.append(self.pages, lacking), types)
        order = np.argsort(whole.pages, kind="stable")
        return whole.where(order), order


class Sets:
    """Numbered sets of types, which `expand` turns into (page, type) pairs."""

    def __init__(self, sets: Sequence[Sequence[int]]):
        self._sizes = np.array([len(types) for types in sets])
        self._starts = self._sizes.cumsum() - self._sizes
        self._types = np.array([type_ for types in sets for type_ in types], np.int64)

    def expand(self, pages: np.ndarray, codes: np.ndarray) -> Pairs:
        sizes = self._sizes[codes]
        return Pairs(pages.repeat(sizes), self._types[spans(self._starts[codes], sizes)])


class Answers(NamedTuple):
    """The gold and the predicted types of the scored pages, which are rows of the corpus."""

    gold: Pairs
    given: Pairs
    scores: np.ndarray  # of the given types

    @classmethod
    def of(cls, gold: Pairs, given: Pairs, scores: np.ndarray, taxonomy: Taxonomy) -> "Answers":
        """As the scorer has it: under ENE, to give no type is to give IGNORED."""
        if not taxonomy.ene_version:
            return cls(gold, given, scores)
        given, order = given.padded(gold.pages, taxonomy.position[IGNORED])
        return cls(gold, given, np.append(scores, np.full(len(order) - len(scores), np.nan))[order])

    def found(self) -> np.ndarray:
        return np.isin(self.gold.keys(), self.given.keys())

    def right(self) -> np.ndarray:
        return np.isin(self.given.keys(), self.gold.keys())


@dataclass
class Census:
    """Articles, counted from the predictions."""

    exactly: np.ndarray  # with each type
    within: np.ndarray  # with each type or one below it
    articles: int = 0
    typed: int = 0
    sources: dict[str, int] = field(default_factory=dict)


class PredictionReader:
    def __init__(self, corpus: Corpus, labels: Labels, taxonomy: Taxonomy):
        self._corpus, self._taxonomy = corpus, taxonomy
        self._test, self._sets = labels.test, Sets(labels.sets)
        self._ids = pa.array([node.id for node in taxonomy.nodes])
        self._names = pa.array([node.name for node in taxonomy.nodes])
        self._lineages = Sets(taxonomy.lineages)

    def predictions(self, folder: Path) -> tuple[Census, Answers | None]:
        """Counts and test answers. Pages are matched by id, as the corpus may be newer."""
        census = Census(*np.zeros((2, len(self._taxonomy)), np.int64))
        parts = []
        for name in self._corpus:
            if not (path := folder / f"{name}.parquet").exists():
                continue
            for table in row_groups(path, ["page_id", "types", "source"]):
                for batch in table.to_batches(ROWS_PER_BATCH):
                    given, scores = self._given(batch["types"])
                    self._count(census, given, batch["source"])
                    rows = self._corpus.find(name, batch["page_id"].to_numpy())
                    scored = (rows >= 0) & (self._test[rows] != UNLABELLED)
                    scored &= pc.equal(batch["source"], "model").to_numpy(zero_copy_only=False)
                    gold = self._sets.expand(rows[scored], self._test[rows[scored]])
                    kept = scored[given.pages]
                    parts.append((*gold, rows[given.pages[kept]], given.types[kept], scores[kept]))
        return census, self._joined(parts)

    def held_out(self, path: Path) -> Answers | None:
        if not path.exists():
            return None
        with pq.ParquetFile(path) as file:
            table, parts = file.read(), []
        for name in self._corpus:
            pages = table.filter(pc.equal(table["wiki"], name))
            rows = self._corpus.find(name, pages["page_id"].to_numpy())
            pages, rows = pages.filter(rows >= 0), rows[rows >= 0]
            given, scores = self._given(pages["types"].combine_chunks())
            gold = pages["gold"].combine_chunks()
            labelled = rows[gold.value_parent_indices().to_numpy()]
            types = self._positions(gold.flatten())
            parts.append((labelled, types, rows[given.pages], given.types, scores))
        return self._joined(parts)

    def _positions(self, ids: pa.Array) -> np.ndarray:
        positions = pc.index_in(ids, self._ids)
        if positions.null_count:
            raise OtherTaxonomyError
        return positions.to_numpy().astype(np.int64)

    def _given(self, lists: pa.ListArray) -> tuple[Pairs, np.ndarray]:
        ids, names, scores = lists.flatten().flatten()
        types = self._positions(ids)
        if not self._names.take(types).equals(names):  # versions of ENE reuse ids
            raise OtherTaxonomyError
        return Pairs(lists.value_parent_indices().to_numpy(), types), scores.to_numpy()

    def _count(self, census: Census, given: Pairs, sources: pa.Array) -> None:
        size = len(self._taxonomy)
        above = self._lineages.expand(*given)
        once = np.unique(above.keys(), return_index=True)[1]
        census.within += np.bincount(above.types[once], minlength=size)
        census.exactly += np.bincount(given.types, minlength=size)
        census.articles += len(sources)
        census.typed += len(np.unique(given.pages))
        for each in sources.value_counts().to_pylist():
            census.sources[each["values"]] = census.sources.get(each["values"], 0) + each["counts"]

    def _joined(self, parts: Iterable[tuple[np.ndarray, ...]]) -> Answers | None:
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        if not columns or not len(columns[0]):
            return None
        return Answers.of(Pairs(*columns[:2]), Pairs(*columns[2:4]), columns[4], self._taxonomy)
