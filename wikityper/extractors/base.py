"""What an extractor is, and what it is given to fit on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from torch import nn

from wikityper.common.settings import Settings
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.extractors.runtime import Runtime
from wikityper.store.features import Features

S = TypeVar("S", bound=Settings)
Input = TypeVar("Input")


class Inputs(Protocol):
    """Pages' inputs, by number. They are kept on disk: ask for them a batch at a time."""

    def __getitem__(self, index: int, /) -> Any: ...


@dataclass(frozen=True)
class Examples:
    """Labelled pages that have this extractor's input, with their types as taxonomy positions."""

    inputs: Inputs
    types: Sequence[tuple[int, ...]]
    entities: np.ndarray  # a hash, shared by the pages of one entity

    def __len__(self) -> int:
        return len(self.types)


class FitData(Protocol):
    """What a workspace offers to fit on. Validation and test labels are not in it."""

    taxonomy: Taxonomy
    seed: int
    scratch: Path  # survives a killed fit, for checkpoints; removed once the fit is done
    common: Path  # seen by every fit of one run, so that work they share is done once

    @property
    def wikis(self) -> dict[str, int]:
        """The number of articles in each wiki."""

    def articles(self, fields: Sequence[str], wiki: str | None = None) -> Iterator[pa.RecordBatch]:
        """These fields of every article, or of one wiki's."""

    def triples(self) -> Iterator[pa.RecordBatch]:
        """The head, relation and tail of every triple."""

    def ids(self, wiki: str) -> Iterator[pa.RecordBatch]:
        """The qid and title that id tables give for a wiki, which need not be in the corpus."""

    def examples(self) -> Examples: ...

    def joint_head(self, width: int) -> nn.Module:
        """The classifier over the other aspects' vectors and one of this width that is being tuned.

        Given those vectors and their examples' numbers, it returns a loss.
        """


class Extractor(ABC, Generic[S, Input]):
    """Turns one aspect of an article into a vector.

    `read` picks the input, whose hash is the key of the article's row in the store, and `encode`
    sees nothing else. Calls come in the order `fit` (if needed), `load`, `encode`; the methods
    above `fit` must work before `load`, so that a run with nothing to do loads no model.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when the same input gives another vector
    settings_type: ClassVar[type[Settings]]
    fields: ClassVar[tuple[str, ...]]  # the fields of Article that `read` uses
    speed_settings: ClassVar[frozenset[str]] = frozenset()  # those that leave the output as it is
    # Those that only `read` uses. Each row's key covers them, so they need no new feature set.
    input_settings: ClassVar[frozenset[str]] = frozenset()
    costly: ClassVar[bool] = True  # if so, it runs only on articles that cheaper ones leave open
    wants_gpu: ClassVar[bool] = False  # for cheap aspects: on Ray, costly ones always get a GPU

    def __init__(self, settings: S, runtime: Runtime):
        self.settings = settings
        self.runtime = runtime

    @abstractmethod
    def read(self, article: Article, media: Media) -> Input | None:
        """All that the vector depends on, in plain values, or None if the article lacks it."""

    def identity(self) -> dict[str, Any]:
        """What the vectors depend on besides settings and fit, such as a model's revision.

        Raises InputError where the extractor could not run.
        """
        return {}

    def check_installed(self, has_triples: bool) -> None:
        """Raise InputError, before any long work, if `fit` will need a package that is missing."""

    @property
    def chunk_size(self) -> int:
        """How many inputs `encode` is given at once: about ten seconds' work, at most."""
        return 256

    @property
    def supervised(self) -> bool:
        """Whether `fit` learns from `examples`. The vector then ends in its `verdict`."""
        return False

    @property
    def joint(self) -> bool:
        """Whether `fit` uses `joint_head`, and so must wait for the other aspects."""
        return False

    @property
    def copies(self) -> int:
        """How many separately fitted vectors stand side by side, before the verdict."""
        return 1

    def basis(self, data: FitData) -> np.ndarray | None:
        """A hash of each item that an unsupervised `fit` would read; None if there is no such fit.

        The extractor is refitted once over a fifth of them differ.
        """
        return None

    def fit(self, data: FitData, folder: Path) -> None:
        """Learn from the data, and save the result in `folder` as safetensors, JSON or Parquet."""
        raise NotImplementedError

    def load(self, folder: Path | None) -> None:
        """Get ready to encode, from what `fit` saved if it ran."""

    @abstractmethod
    def encode(self, inputs: Sequence[Input]) -> Features:
        """A row for each input. An empty batch gives no rows, of the right width."""

    def close(self) -> None:
        """Stop whatever `load` started."""
