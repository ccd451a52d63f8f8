"""A trained model at work on articles in memory."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from wikityper.classifier.adapter import BASE
from wikityper.classifier.adapter.classifier import AdaptedClassifier, load_classifier
from wikityper.classifier.decisions import Choice
from wikityper.common.errors import InputError
from wikityper.common.settings import Settings
from wikityper.common.threads import in_order
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.extractors.basemodel.extractor import Base, BaseSettings
from wikityper.extractors.runtime import Runtime
from wikityper.extractors.workers import torch_pool
from wikityper.pipeline.encoding import LazyEncoder
from wikityper.pipeline.job import Job
from wikityper.pipeline.model.files import PRETRAINED, load_encoder
from wikityper.pipeline.settings.config import Config, build_config
from wikityper.pipeline.workspace import read_manifest
from wikityper.store.features import Features

ARTICLES_PER_BATCH = 1024
BATCHES_AHEAD = 3


@dataclass
class _Pending:
    """A batch of articles, of which the cascade has decided some."""

    articles: Sequence[Article]
    undecided: np.ndarray  # places in the batch
    features: dict[str, Features]  # of the undecided
    logits: torch.Tensor


class Model:
    """Use one from a single thread at a time. An encoder from the hub loads when first needed."""

    def __init__(
        self,
        folder: Path | None,
        runtime: Runtime,
        cascade: bool = True,
        config: Config | None = None,
    ):
        """With no folder it is the base model, which takes its settings from `config`."""
        self.manifest: dict[str, Any] = {"extractors": {BASE: {"feature_set": None}}}
        if folder is None:
            config = config or build_config({"aspects": [BASE]})
            base = Base(cast(BaseSettings, config.extractors[BASE]), runtime)
            types = base.description.types
            self.classifier = AdaptedClassifier.unadapted(load_ene(8), types, config.decide)
            self.encoders = {BASE: LazyEncoder(base, None)}
        else:
            self._load(folder, runtime, config.extractors if config else {})
        self.cascade = self.classifier.route(cascade)

    def _load(self, folder: Path, runtime: Runtime, settings: Mapping[str, Settings]) -> None:
        if (manifest := read_manifest(folder)) is None:
            raise InputError("there is no model yet: run `wikityper train` first", folder.parent)
        self.manifest, self.classifier = manifest, load_classifier(folder)
        self.encoders = {
            name: load_encoder(folder, saved, runtime, dict(settings.get(name, {})))
            for name, saved in manifest["extractors"].items()
        }
        # A run may replace the folder at any time, and two models' weights must never mix.
        for name, saved in manifest["extractors"].items():
            if saved["fitted"] or (folder / PRETRAINED / name).is_dir():
                self.encoders[name].load()
        if read_manifest(folder) != manifest:
            self.close()
            raise InputError("a run replaced the model while it was loading; try again", folder)

    @classmethod
    def of(cls, job: Job) -> "Model":
        return cls(job.workspace.model, job.runtime(), job.config.cascade.enabled, job.config)

    @property
    def fields(self) -> set[str]:
        """The fields of `Article` that the model reads."""
        return {"language", *(f for each in self.encoders.values() for f in each.extractor.fields)}

    def features(
        self, articles: Sequence[Article], media: Media, aspects: Iterable[str]
    ) -> dict[str, Features]:
        encoders = {name: self.encoders[name] for name in aspects}
        return {
            name: encoder.encode([encoder.extractor.read(page, media) for page in articles])
            for name, encoder in encoders.items()
        }

    def choices(self, articles: Sequence[Article], media: Media) -> list[Choice]:
        """Through the cascade: each step computes its aspects for the articles still undecided."""
        return self._finish(self._begin(articles, media), media)

    def stream(
        self, batches: Iterable[Sequence[Article]], media: Media
    ) -> Generator[tuple[Sequence[Article], list[Choice]], None, None]:
        """Each batch with its choices. A second thread finishes one while the next is begun."""
        # A cheap first step gets one torch thread: it gains little from more, and the encoder does.
        costly = any(self.encoders[name].extractor.costly for name in self.cascade.steps[0])
        first = ThreadPoolExecutor(1) if costly else torch_pool(1, 1)
        begun = in_order(first, partial(self._begin, media=media), batches, BATCHES_AHEAD)
        return in_order(
            ThreadPoolExecutor(1),
            lambda pending: (pending.articles, self._finish(pending, media)),
            begun,
            BATCHES_AHEAD,
        )

    def _begin(self, articles: Sequence[Article], media: Media) -> _Pending:
        logits = torch.empty(len(articles), *self.classifier.shape)
        pending = _Pending(articles, np.arange(len(articles)), {}, logits)
        self._run_step(0, pending, media)
        return pending

    def _finish(self, pending: _Pending, media: Media) -> list[Choice]:
        for step in range(1, len(self.cascade.steps)):
            self._run_step(step, pending, media)
        return self.classifier.rule.choices(pending.logits)

    def _run_step(self, step: int, pending: _Pending, media: Media) -> None:
        if articles := [pending.articles[row] for row in pending.undecided]:
            batch = pending.features | self.features(articles, media, self.cascade.steps[step])
            pending.logits[pending.undecided] = logits = self.classifier.logits(batch)
            languages = np.array([article.language for article in articles])
            left = ~self.cascade.decides(step, self.classifier.rule.certainty(logits), languages)
            pending.undecided = pending.undecided[left]
            pending.features = {name: values[left] for name, values in batch.items()}

    def close(self) -> None:
        for encoder in self.encoders.values():
            encoder.close()
