"""The `base` aspect: the base model's log-probability of each ENE v8 type.

Term weights answer the easy articles in microseconds. Only the others reach the encoder.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from wikityper.common.batches import slices
from wikityper.common.settings import Settings
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.extractors.base import Extractor
from wikityper.extractors.basemodel.encoder import TokenEncoder, Tokens
from wikityper.extractors.basemodel.excerpt import FIELDS, Excerpt, excerpt_of
from wikityper.extractors.basemodel.network import CheapEvidence, Layout
from wikityper.extractors.basemodel.weights import SHIPPED, Description, Weights
from wikityper.extractors.encoder import int8, run_batches
from wikityper.extractors.text import MAX_CPU_WORKERS
from wikityper.extractors.tuning import LOG_FLOOR
from wikityper.extractors.workers import WorkerPool
from wikityper.store.features import Features

PAGES_PER_PART = {"cpu": (4, 24), "cuda": (1024, 1024)}  # the fewest and the most
# Scores in languages that the encoder never met were calibrated on model-written openings, which
# are easier than real ones. So none of them counts as sure.
MAX_FOREIGN_SCORE = 0.85


class BaseSettings(Settings):
    model: str = ""  # the folder of another base model than the one that ships
    sure: float = Field(0.95, gt=0, le=1)  # the score from which the terms answer alone


class Base(Extractor[BaseSettings, Excerpt]):
    name = "base"
    costly = False  # it skips its encoder on easy pages, and the adapter needs every answer
    wants_gpu = True
    settings_type = BaseSettings
    fields = FIELDS

    @cached_property
    def description(self) -> Description:
        return Description.load(self._folder)

    @property
    def _folder(self) -> Path:
        return Path(self.settings.model or SHIPPED)

    @property
    def chunk_size(self) -> int:
        return 512 * self.runtime.cores

    def read(self, article: Article, media: Media) -> Excerpt:
        return excerpt_of(article)

    def identity(self) -> dict[str, Any]:
        identity = {"weights": self.description.digest}
        return identity | {"quantisation": int8.SCHEME} if self.runtime.int8 else identity

    def load(self, folder: Path | None) -> None:
        self._weights = Weights.load(self._folder).requires_grad_(False)
        self._pool: WorkerPool[list[Tokens], np.ndarray] | None = None

    def encode(self, inputs: Sequence[Excerpt]) -> Features:
        vectors = torch.full((len(inputs), len(load_ene(8))), LOG_FLOOR)
        if inputs:
            cheap = self._weights.cheap_evidence(list(inputs))
            answers = self._weights.mixer.from_terms(cheap, self._weights.terms.prior)
            foreign = torch.tensor([not self.description.reads(e.language) for e in inputs])
            unsure = foreign | (answers.amax(1).exp() <= self.settings.sure)
            if len(rows := unsure.nonzero()[:, 0]):
                excerpts = [inputs[row] for row in rows.tolist()]
                answers[rows] = self._read(excerpts, cheap.take(rows), foreign[rows])
            vectors[:, self.description.types] = answers.clamp(min=LOG_FLOOR)
        return Features.dense(vectors.numpy())

    def _read(self, excerpts: list[Excerpt], cheap: CheapEvidence, foreign: Tensor) -> Tensor:
        pool = self._pool or self._load_encoder()
        least, most = PAGES_PER_PART[self._encoder.runtime.device.type]
        size = int(np.clip(math.ceil(len(excerpts) / self._workers), least, most))
        pages = self._encoder.tokenise(excerpts)
        parts = list(slices(pages, size))
        head = torch.from_numpy(np.concatenate(pool.map(parts, list)))
        split_words = torch.tensor([page.split_words for page in pages])
        answers = self._weights.mixer(cheap, head, split_words, foreign.float()).exp()
        excess = (1 - MAX_FOREIGN_SCORE / answers.amax(1)).clamp(min=0) * foreign
        return answers.lerp(answers.mean(1, keepdim=True), excess[:, None]).log()

    def _load_encoder(self) -> WorkerPool[list[Tokens], np.ndarray]:
        description = self.description
        self._encoder = TokenEncoder(description.encoder_folder(), description.depth, self.runtime)
        runtime = self._encoder.runtime
        self._weights.head.to(runtime.device)
        self._workers = min(runtime.cores, MAX_CPU_WORKERS) if runtime.device.type == "cpu" else 1
        self._pool = WorkerPool([self._head] * self._workers, runtime.cores)
        return self._pool

    def _head(self, pages: list[Tokens]) -> np.ndarray:
        def forward(batch: np.ndarray) -> Tensor:
            chosen = [pages[number] for number in batch]
            return self._weights.head(self._encoder.states(chosen), Layout.of(chosen))

        lengths = [len(page.text) + len(page.names) for page in pages]
        return run_batches(forward, lengths, len(self.description.types), self._encoder.runtime)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
