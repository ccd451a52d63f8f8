"""Runs an extractor, loading it only once there is something to encode."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wikityper.extractors.base import Extractor
from wikityper.extractors.runtime import seeded
from wikityper.store.features import Features


class LazyEncoder:
    def __init__(self, extractor: Extractor[Any, Any], fitted: Path | None):
        self.extractor, self._fitted = extractor, fitted
        self._loaded = False

    def load(self) -> None:
        if not self._loaded:
            with seeded(0):  # building a network draws random numbers
                self.extractor.load(self._fitted)
            self._loaded = True

    def encode(self, inputs: Sequence[Any]) -> Features:
        """An input of None gives an absent row."""
        self.load()
        given = np.array([value is not None for value in inputs], bool)
        return self.extractor.encode([v for v in inputs if v is not None]).spread(given)

    def close(self) -> None:
        if self._loaded:
            self._loaded = False
            self.extractor.close()
