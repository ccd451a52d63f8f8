"""An aspect's place in a workspace: its current feature set, and each page's key into it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow.parquet as pq

from wikityper.classifier.dataset import Dataset, FeatureFile
from wikityper.classifier.fusion.network import Aspect
from wikityper.common.batches import slices
from wikityper.common.errors import InputError
from wikityper.common.files import read_json, write_json
from wikityper.corpus.labels.splits import Part
from wikityper.extractors.base import Extractor
from wikityper.extractors.tuning import TuningSettings
from wikityper.pipeline.adapter.mapping import aspects_in_use
from wikityper.pipeline.job import Job
from wikityper.pipeline.workspace import Workspace
from wikityper.store.feature_set import FeatureSet
from wikityper.store.features import Features
from wikityper.store.store import Store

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
    coverage: float  # of the pages whose rows are computed, the share that have the aspect
    computed: float  # the share of pages whose rows are computed

    def save(self, workspace: Workspace) -> None:
        write_json(workspace.keys / f"{self.aspect.name}.json", msgspec.to_builtins(self))

    @classmethod
    def load(cls, workspace: Workspace, name: str) -> "Branch":
        saved = read_json(workspace.keys / f"{name}.json")
        if saved is None:
            cause = f"the aspect {name!r} has no features yet: run `wikityper extract` first"
            raise InputError(cause, workspace.root)
        return msgspec.convert(saved, cls)

    def stored(self, store: Store) -> FeatureSet:
        return store.feature_set(self.aspect.name, self.feature_set)

    def seconds_per_1000(self, store: Store) -> float | None:
        cost = store.description(self.aspect.name, self.feature_set)
        return 1000 * cost["seconds"] / cost["rows"] if cost and cost["rows"] else None

    def keys(self, workspace: Workspace, wiki: str) -> np.ndarray:
        file = workspace.keys / self.aspect.name / f"{wiki}.parquet"
        return pq.read_table(file, columns=["key"])["key"].to_numpy()

    def all_keys(self, workspace: Workspace) -> np.ndarray:
        return np.concatenate([self.keys(workspace, wiki) for wiki in self.sources])


def current_branches(job: Job) -> list[Branch]:
    """The branches of the aspects in use. Raises if their keys are for an earlier corpus."""
    # An aspect that was added since the last run has no features yet.
    names = [name for name in aspects_in_use(job) if (job.workspace.keys / f"{name}.json").exists()]
    branches = [Branch.load(job.workspace, name) for name in names or job.config.aspects]
    sources = job.corpus().versions
    if any(branch.sources != sources for branch in branches):
        cause = "the features are behind the corpus until a run has finished"
        raise InputError(cause, job.workspace.root)
    return branches


def describe(extractor: Extractor[Any, Any]) -> dict[str, Any]:
    """All that decides an extractor's output except fitted weights. Local paths are left out."""
    ignored = extractor.speed_settings | extractor.input_settings
    if isinstance(extractor.settings, TuningSettings) and not extractor.supervised:
        ignored |= extractor.settings.for_tuning_only()
    settings = {
        key: value
        for key, value in extractor.settings
        if key not in ignored and not (isinstance(value, str | Path) and Path(value).is_absolute())
    }
    return {
        "aspect": extractor.name,
        "version": extractor.version,
        "settings": settings,
        "identity": extractor.identity(),
    }


def fetch_all(store: FeatureSet, keys: np.ndarray) -> Iterator[Features]:
    return map(store.features, slices(keys, ROWS_PER_FETCH))


def pages_with_features(job: Job, branches: Sequence[Branch], chosen: np.ndarray) -> Dataset:
    workspace, labels, store = job.workspace, job.labels(), job.store()
    aspects = {
        branch.aspect.name: FeatureFile(
            fetch_all(branch.stored(store), branch.all_keys(workspace)[chosen]), workspace.scratch
        )
        for branch in branches
    }
    types = labels.types(chosen)
    entities, languages = labels.entities[chosen], job.corpus().languages()[chosen]
    return Dataset(aspects, types, entities, np.arange(len(types)), workspace.scratch, languages)


def labelled_pages(job: Job, branches: Sequence[Branch]) -> tuple[Dataset, Dataset]:
    """The training and the validation pages, with these aspects' features."""
    labels = job.labels()
    pages = pages_with_features(job, branches, labels.used)
    training = labels.part[labels.used] == Part.TRAIN
    return pages.subset(training), pages.subset(~training)


def aspects_in(pages: Dataset, branches: Sequence[Branch]) -> list[Aspect]:
    """The aspects that at least one page has: nothing can be learnt about the others."""
    return [branch.aspect for branch in branches if pages.having([branch.aspect.name])]
