"""What every stage is given, and what it reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from wikityper.common.files import files_in
from wikityper.corpus.corpus import Corpus, open_corpus
from wikityper.corpus.labels.splits import Labels
from wikityper.corpus.media import Media
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.corpus.taxonomy.files import load_taxonomy
from wikityper.extractors.base import Extractor
from wikityper.extractors.registry import extractor_type
from wikityper.extractors.runtime import Runtime
from wikityper.pipeline.settings.config import FILE_LISTS, Config
from wikityper.pipeline.workspace import Workspace
from wikityper.pipeline.workspace.migrations import migrated_labels
from wikityper.store.store import Store


@dataclass
class Stage:
    """`computed` and `reused` count articles; labelled pages for training; 1 for a fit."""

    name: str
    seconds: float = 0.0
    computed: int = 0
    reused: int = 0
    coverage: float | None = None  # the share of articles that have the aspect
    results: dict[str, Any] = field(default_factory=dict)  # for the top level of run.json


def combined(stages: Iterable[Stage]) -> list[Stage]:
    """One stage for each name: an aspect is extracted in several parts."""
    totals: dict[str, Stage] = {}
    for stage in stages:
        total = totals.setdefault(stage.name, Stage(stage.name))
        total.seconds += stage.seconds
        total.computed += stage.computed
        total.reused += stage.reused
        total.coverage = total.coverage if stage.coverage is None else stage.coverage
        total.results |= stage.results
    return list(totals.values())


def record_of(stages: Sequence[Stage], seconds: float) -> dict[str, Any]:
    """What run.json holds."""
    rows = [
        {"name": s.name, "seconds": round(s.seconds, 3), "computed": s.computed, "reused": s.reused}
        | ({} if s.coverage is None else {"coverage": s.coverage})
        for s in stages
        if s.computed or s.reused
    ]
    results = {key: value for stage in stages for key, value in stage.results.items()}
    return {
        "stages": rows,
        "validation": None,
        "test": None,
        **results,
        "seconds": round(seconds, 3),
    }


@dataclass(frozen=True)
class Job:
    """Paths and settings only: stages share everything else through the workspace."""

    workspace: Workspace
    config: Config
    refit: bool = False
    unattended: bool = False  # nobody is there to see that a new model is worse
    started: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z")

    def store(self) -> Store:
        return Store(self.config.store, self.workspace.features)

    def corpus(self) -> Corpus:
        return open_corpus(self.workspace.corpus)

    def labels(self) -> Labels:
        return Labels.of(migrated_labels(pq.read_table(self.workspace.labels)))

    def taxonomy(self) -> Taxonomy:
        return load_taxonomy(self.config.taxonomy)

    def runtime(self) -> Runtime:
        return Runtime.choose(self.config.device, self.config.precision)

    def extractor(self, name: str) -> Extractor[Any, Any]:
        return extractor_type(name)(self.config.extractors[name], self.runtime())

    def media(self, corpus: Corpus) -> Media:
        # An archive inside the workspace may have moved with it since it was read.
        dumps = {file.name: file for file in files_in(filter(Path.exists, self.config.dump))}
        read = {name: Path(w.snapshot.archive) for name, w in corpus.items() if w.snapshot.archive}
        archives = {
            name: path if path.exists() else dumps.get(path.name, path)
            for name, path in read.items()
        }
        fetched = [self.workspace.thumbnails] if any(self.workspace.thumbnails.glob("*")) else []
        return Media(archives, [*fetched, *self.config.pictures])

    def check_inputs(self) -> None:
        """Find what is missing before any work starts."""
        for option in FILE_LISTS:
            files_in(getattr(self.config, option))
        for settings in self.config.extractors.values():
            files_in(settings.files().values())
        self.taxonomy()
        self.runtime()
