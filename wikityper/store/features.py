"""A batch of vectors, as extractors make it and the classifier reads it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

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
    def ragged(cls, terms: np.ndarray, counts: np.ndarray, present: np.ndarray) -> "Features":
        """From all rows' terms end to end, and how many each row has."""
        values = np.zeros((len(counts), counts.max(initial=0)), np.int32)
        values[np.arange(values.shape[1]) < counts[:, None]] = terms
        return cls(values, present)

    @classmethod
    def absent(cls, count: int, width: int) -> "Features":
        return cls(np.zeros((count, width), np.float16), np.zeros(count, bool))

    @classmethod
    def placed(cls, parts: Sequence["Features"], places: np.ndarray) -> "Features":
        """The parts concatenated and reordered: row i goes to position `places[i]`."""
        width = max(part.values.shape[1] for part in parts)
        values = np.zeros((len(places), width), parts[0].values.dtype)
        present = np.zeros(len(places), bool)
        ends = np.cumsum([len(part) for part in parts])
        for part, rows in zip(parts, np.split(places, ends[:-1]), strict=True):
            values[rows, : part.values.shape[1]], present[rows] = part.values, part.present
        return cls(values, present)

    @classmethod
    def from_arrow(cls, table: pa.Table) -> "Features":
        vectors = table.combine_chunks()["vector"].chunk(0)  # no copy where there is one chunk
        flat, present = vectors.flatten().to_numpy(), table["present"].to_numpy()
        if pa.types.is_fixed_size_list(vectors.type):
            return cls(flat.astype(np.float16).reshape(len(table), vectors.type.list_size), present)
        return cls.ragged(flat, vectors.value_lengths().to_numpy(), present)

    def to_arrow(self) -> pa.Table:
        """Dense rows as float32, which every Parquet reader knows; terms without their padding."""
        if self.terms:
            used = self.values != 0
            offsets = np.concatenate([[0], used.sum(1).cumsum()]).astype(np.int32)
            vectors = pa.ListArray.from_arrays(offsets, self.values[used])
        else:
            # Parquet cannot hold lists of no size.
            values = self.values if self.values.shape[1] else np.zeros((len(self), 1))
            flat = values.astype(np.float32).ravel()
            vectors = pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
        return pa.table({"present": self.present, "vector": vectors})

    @property
    def terms(self) -> bool:
        return self.values.dtype == np.int32

    def spread(self, chosen: np.ndarray) -> "Features":
        """These rows where `chosen` is true, and absent rows between them."""
        values = np.zeros((len(chosen), self.values.shape[1]), self.values.dtype)
        present = np.zeros(len(chosen), bool)
        values[chosen], present[chosen] = self.values, self.present
        return Features(values, present)

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.values[rows], self.present[rows])
