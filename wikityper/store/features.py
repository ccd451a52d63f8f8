"""A batch of vectors, as extractors make it and the classifier reads it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_LARGEST = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Features:
    """One row per article: dense float16 vectors, or int32 hashed terms padded with zeros.

    A row that is not `present` is all zeros: the article has no such input.
    """

    values: np.ndarray
    present: np.ndarray

    @classmethod
    def dense(cls, vectors: np.ndarray, present: np.ndarray | None = None) -> "Features":
        if np.isnan(vectors).any():
            raise FloatingPointError("an extractor gave a vector that is not a number")
        present = np.ones(len(vectors), bool) if present is None else present
        values = vectors.clip(-_LARGEST, _LARGEST).astype(np.float16)
        values[~present] = 0
        return cls(values, present)

    @classmethod
    def absent(cls, count: int, width: int, terms: bool = False) -> "Features":
        values = np.zeros((count, width), np.int32 if terms else np.float16)
        return cls(values, np.zeros(count, bool))

    @classmethod
    def concatenate(cls, parts: Sequence["Features"]) -> "Features":
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.present for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.values[rows], self.present[rows])

    def __setitem__(self, rows: np.ndarray | slice, other: "Features") -> None:
        self.values[rows], self.present[rows] = other.values, other.present
