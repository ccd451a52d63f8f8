"""What a workspace gives an extractor to fit on."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from torch import nn

from wikityper.classifier.dataset import Dataset
from wikityper.classifier.fusion.joint import JointHead
from wikityper.classifier.fusion.network import Aspect
from wikityper.common.hashing import KeyIndex, hash_of, mix
from wikityper.common.parquet import row_groups
from wikityper.common.spool import Spool
from wikityper.corpus.article import normalise_title
from wikityper.corpus.labels.splits import Labels, Part
from wikityper.extractors.base import Examples, Extractor
from wikityper.extractors.entities.keys import keys_of, union
from wikityper.pipeline.branch import Branch, labelled_pages
from wikityper.pipeline.job import Job
from wikityper.pipeline.stages.id_table import id_table_of
from wikityper.pipeline.stages.thumbnails import fetch_thumbnails

MAX_WHOLE_TRIPLES = 20_000_000  # above this, only triples about the corpus are used


class WorkspaceData:
    """FitData from a workspace."""

    def __init__(self, job: Job, extractor: Extractor[Any, Any], scratch: Path):
        self._job, self._extractor, self._corpus = job, extractor, job.corpus()
        self.taxonomy, self.seed = job.taxonomy(), job.config.seed
        self.scratch, self.common = scratch, job.workspace.scratch

    @property
    def wikis(self) -> dict[str, int]:
        return self._corpus.sizes

    def articles(self, fields: Sequence[str], wiki: str | None = None) -> Iterator[pa.RecordBatch]:
        for name, each in self._corpus.items():
            if wiki in (None, name):
                yield from each.batches(fields)

    def triples(self) -> Iterator[pa.RecordBatch]:
        if not (path := self._job.workspace.triples).exists():
            return
        is_vast = pq.read_metadata(path).num_rows > MAX_WHOLE_TRIPLES
        for table in row_groups(path):
            for batch in table.to_batches():
                if is_vast:
                    batch = batch.filter(self._items.find(keys_of(batch["head"])) >= 0)
                yield batch

    @cached_property
    def _items(self) -> KeyIndex:
        """The keys of the Wikidata ids of the articles and of their links' targets."""
        batches = self.articles(["qid", "link_qids"])
        columns = (ids for batch in batches for ids in (batch["qid"], batch["link_qids"].flatten()))
        return KeyIndex(union(keys_of(pc.unique(ids)) for ids in columns))

    def ids(self, wiki: str) -> Iterator[pa.RecordBatch]:
        id_table = id_table_of(self._job, self._corpus, {wiki})
        id_table = id_table.select(["qid", "title"]).drop_null()
        for batch in id_table.to_batches():
            titles = pa.array(map(normalise_title, batch["title"].to_pylist()), pa.string())
            yield batch.set_column(1, "title", titles)

    def examples(self) -> Examples:
        return self.labelled[0]

    @cached_property
    def labels(self) -> Labels:
        return self._job.labels()

    def identities(self, chosen: np.ndarray) -> np.ndarray:
        """Hashes by which a later run can recognise these pages.

        Both page ids and entities are hashed: a new dump may renumber a page, and a new id table
        may give it another entity.
        """
        pages = [mix(wiki.page_ids, hash_of(name)) for name, wiki in self._corpus.items()]
        return np.union1d(np.concatenate(pages)[chosen], self.labels.entities[chosen])

    @cached_property
    def labelled(self) -> tuple[Examples, np.ndarray, np.ndarray]:
        """The examples, a hash of each, and which of the training pages they are."""
        labels, extractor = self.labels, self._extractor
        training = labels.part == Part.TRAIN
        types = labels.types(training)
        fetch_thumbnails(self._job, extractor, training)
        media = self._job.media(self._corpus)
        inputs: Spool[Any] = Spool(self.common)
        hashes, kept = [], []
        for number, article in enumerate(self._corpus.each_article(extractor.fields, training)):
            if (value := extractor.read(article, media)) is not None:
                inputs.append(value)
                hashes.append(hash_of([value, types[number]]))
                kept.append(number)
        entities = labels.entities[training][kept]
        examples = Examples(inputs, [types[number] for number in kept], entities)
        return examples, np.array(hashes, np.uint64), np.array(kept, np.int64)

    def joint_head(self, width: int) -> nn.Module:
        return JointHead(width, *self._other_aspects, self._job.config.train)

    @cached_property
    def _other_aspects(self) -> tuple[list[Aspect], Dataset]:
        """The other aspects, and their stored vectors for this extractor's examples."""
        job = self._job
        others = [name for name in job.config.extractors if name != self._extractor.name]
        branches = [Branch.load(job.workspace, name) for name in others]
        pages = labelled_pages(job, branches)[0].subset(self.labelled[2])
        return [branch.aspect for branch in branches], pages
