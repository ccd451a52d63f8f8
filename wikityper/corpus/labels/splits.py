"""Spreads labels over each entity's pages, and splits the entities."""

import json
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.common.arrays import rank_in_run, repeated
from wikityper.common.hashing import KeyIndex, hashes_of, mix
from wikityper.common.parquet import write_table
from wikityper.corpus.corpus import METADATA_KEY, Corpus
from wikityper.corpus.labels.matching import UNLABELLED, TypeSets

Source = Literal["model", "label", "transferred"]
NO_HINT = -1


class Part(IntEnum):
    NONE = 0
    TRAIN = 1
    VALIDATION = 2


COLUMNS = ("entities", "known", "own", "part", "test", "hints")


@dataclass(frozen=True)
class Labels:
    """Arrays with a value for each row of the corpus. A label is an index into `sets`."""

    entities: np.ndarray  # a hash, shared by the pages of one entity
    known: np.ndarray  # the page's own training label, else its entity's
    own: np.ndarray  # whether that is its own
    part: np.ndarray
    test: np.ndarray
    hints: np.ndarray  # the type that rules suggest, as a position in the taxonomy
    sets: list[tuple[int, ...]]
    sizes: dict[str, int]  # of the wikis that they were made for
    notes: dict[str, Any] = field(default_factory=dict)  # on how they were made

    @property
    def used(self) -> np.ndarray:
        """Which pages are for training or validation."""
        return self.part != Part.NONE

    @property
    def unlabelled(self) -> np.ndarray:
        """Which pages have no training label, and so are for the model to type."""
        return self.known == UNLABELLED

    def types(self, chosen: np.ndarray) -> list[tuple[int, ...]]:
        """The known types of each of these pages."""
        return [self.sets[code] for code in self.known[chosen]]

    def source(self, row: int) -> Source:
        """Where a page's known label comes from."""
        return "label" if self.own[row] else "transferred"

    def save(self, path: Path) -> None:
        saved = json.dumps({"sets": self.sets, "sizes": self.sizes, "notes": self.notes})
        columns = {name: getattr(self, name) for name in COLUMNS}
        write_table(path, pa.table(columns, metadata={METADATA_KEY: saved}))

    @classmethod
    def of(cls, table: pa.Table) -> "Labels":
        """From what `save` wrote."""
        saved = json.loads(table.schema.metadata[METADATA_KEY])
        columns = {name: table[name].to_numpy() for name in COLUMNS}
        return cls(**columns | saved | {"sets": list(map(tuple, saved["sets"]))})


def saved_notes(path: Path) -> dict[str, Any]:
    """The notes of the labels saved there, if any, without reading the labels."""
    return json.loads(pq.read_schema(path).metadata[METADATA_KEY])["notes"] if path.exists() else {}


def entities_of(corpus: Corpus) -> np.ndarray:
    """A hash for each row of the corpus, equal for the pages of one entity."""
    own, ids, linked, qids, known = [], [], [], [], []
    for name, wiki in corpus.items():
        for batch in wiki.batches(["page_id", "title", "qid", "same_as"]):
            names = [f"{name}:{title}" for title in batch["title"].to_pylist()]
            links = zip(batch["same_as"].to_pylist(), names, strict=True)
            own.append(hashes_of(names))
            ids.append(batch["page_id"].to_numpy())
            linked.append(hashes_of(link or page for link, page in links))
            qids.append(hashes_of(batch["qid"].to_pylist()))
            known.append(batch["qid"].is_valid().to_numpy(zero_copy_only=False))
    title, page_id, anchor, qid, has_qid = map(np.concatenate, (own, ids, linked, qids, known))
    # A title that several pages share names none of them.
    page = np.where(repeated(title), mix(title ^ mix(page_id)), title)
    anchor = np.where(anchor == title, page, anchor)
    # Pages that link to each other take the first of their names.
    onward = KeyIndex(page).find(anchor)
    mutual = (onward >= 0) & (anchor[onward] == page)
    anchor = np.where(mutual, np.minimum(anchor, page), anchor)
    anchor = np.where((onward >= 0) & ~mutual, anchor[onward], anchor)
    sibling = np.append(np.flatnonzero(has_qid), -1)[KeyIndex(anchor[has_qid]).find(anchor)]
    return np.where(has_qid, qid, np.where(sibling >= 0, qid[sibling], anchor))


def split(
    corpus: Corpus,
    train: np.ndarray,
    test: np.ndarray,
    sets: TypeSets,
    validation_share: float,
    max_per_type: int,
) -> Labels:
    """An entity's part follows from its hash, so that it stays as labels come and go."""
    entities = entities_of(corpus)
    distinct, entity = np.unique(entities, return_inverse=True)
    given = np.where(np.isin(entity, entity[test != UNLABELLED]), UNLABELLED, train)
    own = given != UNLABELLED
    known = np.where(own, given, sets.unite(len(distinct), entity[own], given[own])[entity])
    hints = np.full(len(entities), NO_HINT, np.int32)
    part = _parts(entities, known, sets, validation_share, max_per_type)
    return Labels(entities, known, own, part, test, hints, sets.sets, corpus.sizes)


def _parts(
    entities: np.ndarray,
    known: np.ndarray,
    sets: TypeSets,
    validation_share: float,
    max_per_type: int,
) -> np.ndarray:
    rows = np.flatnonzero(known != UNLABELLED)
    ranks = _rank_in_group(known[rows], mix(entities[rows], 1))
    rows = rows[ranks < max_per_type]
    held = mix(entities[rows]) < np.uint64(validation_share * 2.0**64)
    # A type that only validation entities have could never be learnt.
    learnt = {type_ for code in np.unique(known[rows[~held]]) for type_ in sets.sets[code]}
    learnable = np.array([learnt.issuperset(types) for types in sets.sets])
    held &= ~np.isin(entities[rows], entities[rows[~learnable[known[rows]]]])
    part = np.zeros(len(entities), np.int8)
    part[rows] = np.where(held, Part.VALIDATION, Part.TRAIN)
    return part


def _rank_in_group(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    order = np.lexsort((keys, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = rank_in_run(groups[order])
    return ranks
