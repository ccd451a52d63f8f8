"""The vectors of Wikidata items, which both aspects use: published if given, else trained."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from filelock import FileLock

from wikityper.common.files import link_or_copy, stamp
from wikityper.common.hashing import KeyIndex, digest, hash_of, mix
from wikityper.extractors.base import FitData
from wikityper.extractors.entities.keys import keys_of, row_hashes, sample, union
from wikityper.extractors.entities.published import biggraph_files, read_biggraph
from wikityper.extractors.entities.table import write_table
from wikityper.extractors.entities.transe import Training, hashed_triples, train_transe

ITEMS = "items.safetensors"
DEFAULT = Training(dimensions=100, epochs=3, learning_rate=0.01)


class ItemVectors(NamedTuple):
    published: Path | None
    training: Training
    field: str  # the field of Article that names the items needed

    def usable(self, data: FitData) -> bool:
        """Whether there are vectors, and Wikidata ids to look them up by."""
        exist = self.published is not None or any(hashed_triples(data))
        return exist and any(map(len, self._needed(data)))

    def basis(self, data: FitData) -> np.ndarray:
        if not self.published:
            return sample(map(row_hashes, hashed_triples(data)))
        # The setting names only one file of a pair, and a change to the other must refit too.
        files = hash_of([stamp(file) for file in biggraph_files(self.published)])
        return mix(sample(self._needed(data)), files)

    def save(self, data: FitData, folder: Path) -> None:
        if self.published:
            needed = KeyIndex(union(self._needed(data)))
            write_table(folder / ITEMS, read_biggraph(self.published, needed))
            return
        trained = data.common / f"transe-{digest((self.training, data.seed))}.safetensors"
        with FileLock(trained.with_suffix(".lock")):
            if not trained.exists():
                write_table(trained, train_transe(data, self.training))
        link_or_copy(trained, folder / ITEMS)

    def _needed(self, data: FitData) -> Iterator[np.ndarray]:
        for batch in data.articles([self.field]):
            qids = pc.unique(pc.list_flatten(batch[0]) if self.field == "link_qids" else batch[0])
            yield keys_of(qids.filter(pc.not_equal(qids, "")))
