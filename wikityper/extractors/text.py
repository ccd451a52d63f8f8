"""The `text` aspect: a transformer's reading of the title and the opening."""

import math
import shutil
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt, field_validator
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wikityper.common.files import atomic, link_or_copy
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.extractors.base import Examples, Extractor, FitData
from wikityper.extractors.encoder import (
    EncoderSettings,
    int8,
    opening,
    run_batches,
    tokens_per_batch,
)
from wikityper.extractors.encoder.readers import (
    HEAD,
    Opening,
    PackedReader,
    Pooling,
    Reader,
    TokenisedOpening,
    load_reader,
)
from wikityper.extractors.pretrained import DEFAULT_MODEL, revision_of
from wikityper.extractors.runtime import Runtime, seeded
from wikityper.extractors.tuning import multi_hot, softmax_loss, subset, tune, verdict
from wikityper.extractors.workers import WorkerPool
from wikityper.store.features import Features

# The frozen models whose int8 vectors were measured against their float32 ones.
SOUND_IN_INT8 = {DEFAULT_MODEL, "FacebookAI/xlm-roberta-base"}
BATCHES_PER_PART = 4
# For each worker. A killed run loses its chunk, and a CPU may take ten seconds over a part.
PARTS_PER_CHUNK = {"cpu": 1, "mps": 4, "cuda": 16}
MAX_CPU_WORKERS = 8  # more would wait for the GIL
WORKERS_PER_GPU = 2  # one keeps it busy while the other builds a batch or copies vectors back
MIN_PART_TOKENS = 512
DROPOUT = 0.1


class TextSettings(EncoderSettings):
    max_tokens: int = Field(64, ge=4)
    pooling: Pooling = "layers"
    finetune: Literal["off", "alone", "joint"] = "off"
    copies: PositiveInt = 1

    @field_validator("finetune", mode="before")
    @classmethod
    def _yes_or_no(cls, value: object) -> object:
        spelt = str(value).lower()
        answers = dict.fromkeys(("true", "yes", "on", "1"), "alone")
        return (answers | dict.fromkeys(("false", "no", "0"), "off")).get(spelt, spelt)


class _Replica:
    """The readers and heads of every copy, on one device."""

    def __init__(self, settings: TextSettings, tuned: Sequence[Path], runtime: Runtime):
        models: Sequence[str | Path] = tuned or [settings.model]
        self.readers = [
            load_reader(model, settings.max_tokens, settings.pooling, runtime) for model in models
        ]
        self._heads = [load_file(model / HEAD, str(runtime.device)) for model in tuned]
        self._runtime = runtime

    def __call__(self, pages: Sequence[TokenisedOpening]) -> np.ndarray:
        readers, heads = self.readers, self._heads

        def forward(batch: np.ndarray) -> Tensor:
            vectors = [reader([pages[number] for number in batch]).float() for reader in readers]
            if not heads:
                return vectors[0]
            logits = [nn.functional.linear(v, **h) for v, h in zip(vectors, heads, strict=True)]
            return verdict(torch.cat(vectors, 1), torch.stack(logits).mean(0).log_softmax(1))

        width = len(readers) * readers[0].width + (len(heads[0]["bias"]) if heads else 0)
        lengths = [len(tokens) for _, tokens in pages]
        return run_batches(forward, lengths, width, self._runtime, readers[0].tokens_per_batch)


class Text(Extractor[TextSettings, Opening]):
    name = "text"
    settings_type = TextSettings
    fields = ("title", "text")

    def read(self, article: Article, media: Media) -> Opening | None:
        text = opening(article, self.settings.max_tokens)
        return (article.title, text) if text else None

    def identity(self) -> dict[str, Any]:
        identity = {"model": revision_of(self.settings.model)}
        return identity | {"quantisation": int8.SCHEME} if self._quantised else identity

    @property
    def _quantised(self) -> bool:
        return self.runtime.int8 and self.settings.model in SOUND_IN_INT8 and not self.supervised

    @property
    def _part_size(self) -> int:
        """How many inputs are tokenised at once, for one device."""
        tokens = BATCHES_PER_PART * tokens_per_batch(self.runtime)
        return max(1, tokens // self.settings.max_tokens)

    @property
    def _workers(self) -> int:
        """Cores that each take their own batches do a fifth more than those that share one."""
        if self.runtime.device.type == "cpu":
            return min(self.runtime.cores, MAX_CPU_WORKERS)
        return WORKERS_PER_GPU * len(self.runtime.each_device())

    @property
    def chunk_size(self) -> int:
        parts = PARTS_PER_CHUNK.get(self.runtime.device.type, PARTS_PER_CHUNK["cpu"])
        return self._part_size * parts * self._workers

    @property
    def supervised(self) -> bool:
        return self.settings.finetune != "off"

    @property
    def joint(self) -> bool:
        return self.settings.finetune == "joint"

    @property
    def copies(self) -> int:
        return self.settings.copies if self.supervised else 1

    def fit(self, data: FitData, folder: Path) -> None:
        """Fine-tune under a linear head or, if `joint`, under the classifier."""
        examples = data.examples()
        for copy in range(self.copies):
            done = data.scratch / str(copy)  # outlives a run that is killed on a later copy
            if not (done / HEAD).exists():
                with seeded(data.seed + copy):
                    self._fit_copy(data, examples, copy, done)
            shutil.copytree(done, folder / str(copy), copy_function=link_or_copy)

    def _fit_copy(self, data: FitData, examples: Examples, copy: int, folder: Path) -> None:
        settings = self.settings
        reader = Reader(settings.model, settings.max_tokens, settings.pooling, torch.float32)
        reader.encoder.prepare_for_tuning(self.settings, self.runtime)
        head = nn.Linear(reader.width, len(data.taxonomy))
        joint = data.joint_head(reader.width) if self.joint else None
        chosen = subset(examples.entities, copy, self.copies)

        def loss_of(batch: np.ndarray) -> Tensor:
            numbers = chosen[batch]
            vectors = reader(reader.tokenise([examples.inputs[number] for number in numbers]))
            types = [examples.types[number] for number in numbers]
            targets = multi_hot(types, len(data.taxonomy), vectors.device)
            if joint is None:
                return softmax_loss(head(nn.functional.dropout(vectors, DROPOUT)), targets)
            return joint(vectors, numbers) + softmax_loss(head(vectors.detach()), targets)

        tune(
            nn.ModuleList([reader, head, joint] if joint else [reader, head]),
            loss_of,
            len(chosen),
            self.settings,
            pretrained=[reader],
            name=self.name if self.copies == 1 else f"{self.name}{copy + 1}",
            runtime=self.runtime,
            seed=data.seed + copy,
            scratch=data.scratch,
        )
        reader.encoder.save(folder)
        with atomic(folder / HEAD) as draft:
            save_file(head.state_dict(), draft)

    def load(self, folder: Path | None) -> None:
        tuned = [folder / str(copy) for copy in range(self.copies)] if folder else []
        self._replicas = [_Replica(self.settings, tuned, on) for on in self.runtime.each_device()]
        reader = self._replicas[0].readers[0]
        reader.tokenise([])  # a faulty tokenizer shows now, and the first article does not wait
        if self._quantised and isinstance(reader, PackedReader):
            reader.quantise()
        # A packed reader keeps no state, so threads can share it.
        count = self._workers if isinstance(reader, PackedReader) else len(self._replicas)
        self._pool = WorkerPool(list(islice(cycle(self._replicas), count)), self.runtime.cores)

    def encode(self, inputs: Sequence[Opening]) -> Features:
        least = math.ceil(MIN_PART_TOKENS / self.settings.max_tokens)
        size = min(self._part_size, max(least, math.ceil(len(inputs) / (2 * self._workers))))
        parts = [inputs[first : first + size] for first in range(0, max(1, len(inputs)), size)]
        vectors = self._pool.map(parts, self._replicas[0].readers[0].tokenise)
        return Features.dense(np.concatenate(vectors))

    def close(self) -> None:
        self._pool.close()
