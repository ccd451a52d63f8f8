"""Lets the pages of one entity, in all its wikis, decide together."""

import tempfile
from itertools import repeat
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wikityper.common.hashing import KeyIndex


class EntityPool:
    """The mean logits of each entity that has several pages, kept on disk."""

    def __init__(self, entities: np.ndarray, shape: tuple[int, ...], scratch: Path | None = None):
        distinct, counts = np.unique(entities, return_counts=True)
        self._index = KeyIndex(distinct[counts > 1])
        self._counts = counts[counts > 1].astype(np.float32)
        with tempfile.TemporaryFile(dir=scratch) as file:
            # Write real zeros: with a sparse file, a full disk would kill the process (SIGBUS).
            row = np.zeros(shape, np.float32).tobytes()
            file.writelines(repeat(row, len(self._index) + 1))
            file.flush()
            self._sums = np.memmap(file, np.float32, "r+").reshape(-1, *shape)

    def has_siblings(self, entities: np.ndarray) -> np.ndarray:
        """Which of these pages share their entity with another page."""
        return self._index.find(entities) >= 0

    def add(self, entities: np.ndarray, logits: Tensor) -> None:
        shared = self.has_siblings(entities)
        rows = torch.from_numpy(self._index.find(entities[shared]))
        torch.from_numpy(self._sums).index_add_(0, rows, logits[shared])

    def averaged(self, entities: np.ndarray, logits: Tensor) -> Tensor:
        """The logits, with their entity's mean in place of those of pages that have siblings."""
        shared, logits = self.has_siblings(entities), logits.clone()
        rows = self._index.find(entities[shared])
        means = np.asarray(self._sums[rows]) / self._counts[rows, None, None]
        logits[shared] = torch.from_numpy(means)
        return logits


def pooled(logits: Tensor, entities: np.ndarray) -> Tensor:
    pool = EntityPool(entities, logits.shape[1:])
    pool.add(entities, logits)
    return pool.averaged(entities, logits)
