"""An aspect's place in a workspace: its current feature set, and each page's key into it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow.parquet as pq

from wikityper.classifier.dataset import Dataset, Rows
from wikityper.classifier.network import Aspect
from wikityper.common.errors import InputError
from wikityper.common.files import read_json, write_json
from wikityper.corpus.splits import Part
from wikityper.extractors.base import Extractor
from wikityper.extractors.tuning import TuningSettings
from wikityper.pipeline.job import Job
from wikityper.pipeline.workspace import Workspace
from wikityper.store.feature_set import FeatureSet
from wikityper.store.features import Features

ROWS_PER_FETCH = 2048


class Fit(msgspec.Struct, frozen=True):
    folder: str  # within the workspace
    digest: str
    drift: float = 0.0


class Branch(msgspec.Struct, frozen=True):
    aspect: Aspect
    feature_set: str
    fit: Fit | None
    sources: dict[str, str]  # the snapshot of each wiki that the keys belong to
    coverage: float

    def save(self, workspace: Workspace) -> None:
        write_json(workspace.keys / f"{self.aspect.name}.json", msgspec.to_builtins(self))

    @classmethod
    def load(cls, workspace: Workspace, name: str) -> "Branch":
        saved = read_json(workspace.keys / f"{name}.json")
        if saved is None:
            cause = f"the aspect {name!r} has no features yet: run `wikityper extract` first"
            raise InputError(cause, workspace.root)
        return msgspec.convert(saved, cls)

    def folder(self, workspace: Workspace) -> Path:
        return workspace.features / self.aspect.name / self.feature_set

    def keys(self, workspace: Workspace, wiki: str) -> np.ndarray:
        file = workspace.keys / self.aspect.name / f"{wiki}.parquet"
        return pq.read_table(file, columns=["key"])["key"].to_numpy()

    def all_keys(self, workspace: Workspace) -> np.ndarray:
        return np.concatenate([self.keys(workspace, wiki) for wiki in self.sources])


def describe(extractor: Extractor[Any, Any]) -> dict[str, Any]:
    """What decides an extractor's output, fitted weights aside. Where its files lie does not."""
    idle = extractor.speed_settings
    if isinstance(extractor.settings, TuningSettings) and not extractor.supervised:
        idle |= extractor.settings.for_tuning_only()
    settings = {
        key: value
        for key, value in extractor.settings
        if key not in idle and not (isinstance(value, str | Path) and Path(value).is_absolute())
    }
    return {
        "aspect": extractor.name,
        "version": extractor.version,
        "settings": settings,
        "identity": extractor.identity(),
    }


def fetch_all(store: FeatureSet, keys: np.ndarray) -> Iterator[Features]:
    for start in range(0, len(keys), ROWS_PER_FETCH):
        yield store.features(keys[start : start + ROWS_PER_FETCH])


def labelled_pages(job: Job, branches: Sequence[Branch]) -> tuple[Dataset, Dataset]:
    """The training and the validation pages, with these aspects' features."""
    workspace, labels = job.workspace, job.labels()
    used = labels.column("part") != Part.NONE
    aspects = {
        branch.aspect.name: Rows(
            fetch_all(FeatureSet(branch.folder(workspace)), branch.all_keys(workspace)[used]),
            workspace.scratch,
        )
        for branch in branches
    }
    types = [labels.sets[code] for code in labels.column("known")[used]]
    entities = labels.column("entities")[used]
    pages = Dataset(aspects, types, entities, np.arange(len(types)), workspace.scratch)
    training = labels.column("part")[used] == Part.TRAIN
    return pages.subset(training), pages.subset(~training)
