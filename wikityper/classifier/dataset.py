"""Labelled pages with their features, kept on disk."""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wikityper.common.batches import slices
from wikityper.common.spool import Spool
from wikityper.extractors.tuning import multi_hot
from wikityper.store.features import Features

ROWS_PER_BATCH = 512

Batch = Mapping[str, Features]


class FeatureFile:
    """One aspect's features, for random access."""

    def __init__(self, chunks: Iterable[Features], scratch: Path | None = None):
        self._spool: Spool[bytes] = Spool(scratch)
        present = [np.empty(0, bool)]
        self.terms, self.width = False, 0
        for chunk in chunks:
            self.terms, self.width = chunk.terms, 0 if chunk.terms else chunk.values.shape[1]
            present.append(chunk.present)
            for row in chunk.values:
                self._spool.append((row[row != 0] if chunk.terms else row).tobytes())
        self.present = np.concatenate(present)

    def hidden(self) -> "FeatureFile":
        """The same rows, all marked absent."""
        rows = copy.copy(self)
        rows.present = np.zeros_like(self.present)
        return rows

    def take(self, rows: np.ndarray) -> Features:
        records = [self._spool[row] for row in rows.tolist()]
        flat = np.frombuffer(bytearray().join(records), np.int32 if self.terms else np.float16)
        present = self.present[rows]
        if self.terms:
            counts = np.array([len(record) // flat.itemsize for record in records])
            features = Features.ragged(flat, counts, present)
        else:
            features = Features(flat.reshape(len(rows), self.width), present)
        features.values[~present] = 0
        return features


@dataclass(frozen=True)
class Dataset:
    """Some of the labelled pages. `rows` picks them from the other fields, which hold them all."""

    aspects: Mapping[str, FeatureFile]
    types: Sequence[tuple[int, ...]]  # positions in the taxonomy
    entities: np.ndarray
    rows: np.ndarray
    scratch: Path | None = None
    languages: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, chosen: np.ndarray) -> "Dataset":
        return replace(self, rows=self.rows[chosen])

    def plus(self, other: "Dataset") -> "Dataset":
        return replace(self, rows=np.concatenate([self.rows, other.rows]))

    def hiding(self, names: Collection[str]) -> "Dataset":
        aspects = {n: rows.hidden() if n in names else rows for n, rows in self.aspects.items()}
        return replace(self, aspects=aspects)

    def having(self, aspects: Iterable[str]) -> "Dataset":
        """The pages that have any of these aspects."""
        return self.subset(self._have_any(aspects))

    def lacking(self, aspects: Iterable[str]) -> "Dataset":
        return self.subset(~self._have_any(aspects))

    def _have_any(self, aspects: Iterable[str]) -> np.ndarray:
        return np.any([self.aspects[name].present[self.rows] for name in aspects], 0)

    def parts(self, size: int = ROWS_PER_BATCH) -> Iterator["Dataset"]:
        return (replace(self, rows=rows) for rows in slices(self.rows, size))

    def features(self, aspects: Iterable[str]) -> Batch:
        return {name: self.aspects[name].take(self.rows) for name in aspects}

    def labels(self) -> list[tuple[int, ...]]:
        return [self.types[row] for row in self.rows.tolist()]

    def distinct_types(self) -> list[int]:
        return sorted({type_ for types in set(self.labels()) for type_ in types})

    def targets(self, types: Sequence[int]) -> Tensor:
        """A column for each of `types`, with 1 where it is a label."""
        column = {position: number for number, position in enumerate(types)}
        columns = [[column[label] for label in labels] for labels in self.labels()]
        return multi_hot(columns, len(types), torch.device("cpu"))
