"""The `text` aspect: a transformer's reading of the title and the opening."""

import shutil
from collections.abc import Callable, Sequence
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
    Encoder,
    EncoderSettings,
    opening,
    run_batches,
    tokens_per_batch,
)
from wikityper.extractors.pretrained import revision_of
from wikityper.extractors.tuning import (
    multi_hot,
    softmax_loss,
    subset,
    tune,
    verdict,
)
from wikityper.store.features import Features

Pooling = Literal["layers", "mean", "cls"]
Opening = tuple[str, str]  # the title, and the title with the text
# Given the text vector's width, a module from (text vectors, example numbers) to a loss.
Partner = Callable[[int], nn.Module]

HEAD = "head.safetensors"
BATCHES_PER_CHUNK = 32
FADE_TOKENS = 16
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


class Reader(nn.Module):
    """An encoder and its pooling."""

    def __init__(self, model: str | Path, settings: TextSettings, dtype: torch.dtype):
        super().__init__()
        self.encoder = Encoder(model, settings.max_tokens, dtype)
        self.pooling = settings.pooling
        self.width = self.encoder.width
        if self.pooling == "layers":
            self.width *= 3
            if not (Path(model) / HEAD).exists():  # a tuned encoder was cut before it was saved
                depth = self.encoder.model.config.num_hidden_layers
                self.encoder.drop_layers_after(depth - depth // 6)

    def tokenise(self, inputs: Sequence[Opening]) -> list[tuple[int, list[int]]]:
        """Where each title ends, and the tokens."""
        titles = self.encoder.tokenise([title for title, _ in inputs])
        texts = self.encoder.tokenise([text for _, text in inputs])
        return [(len(title) - 1, text) for title, text in zip(titles, texts, strict=True)]

    def forward(self, pages: Sequence[tuple[int, list[int]]]) -> Tensor:
        ids, mask = self.encoder.pad([tokens for _, tokens in pages])
        if self.pooling != "layers":
            states = self.encoder(ids, mask)
            return states[:, 0] if self.pooling == "cls" else _mean(states, mask)
        # The last layers serve the task a model was made for; those below say more about types.
        layers = self.encoder.layers(ids, mask)
        top, middle = layers[-1], layers[-1 - len(layers) // 5]
        places = torch.arange(ids.shape[1], device=ids.device)
        title_ends = torch.tensor([end for end, _ in pages], device=ids.device)
        title = (places >= 1) & (places < title_ends[:, None])
        first_words = mask * torch.exp(-places / FADE_TOKENS)
        return torch.cat([_mean(top, mask), _mean(top, title), _mean(middle, first_words)], 1)


def _mean(states: Tensor, weights: Tensor) -> Tensor:
    weights = weights.float()
    weights = weights / weights.sum(1, keepdim=True).clamp(min=1e-6)
    return (weights[:, None] @ states.float())[:, 0]


class Text(Extractor[TextSettings, Opening]):
    name = "text"
    settings_type = TextSettings
    fields = ("title", "text")

    def read(self, article: Article, media: Media) -> Opening | None:
        text = opening(article, self.settings.max_tokens)
        return (article.title, text) if text else None

    def identity(self) -> dict[str, Any]:
        return {"model": revision_of(self.settings.model)}

    @property
    def chunk_size(self) -> int:
        tokens = BATCHES_PER_CHUNK * tokens_per_batch(self.runtime)
        return max(1, tokens // self.settings.max_tokens)

    @property
    def supervised(self) -> bool:
        return self.settings.finetune != "off"

    @property
    def copies(self) -> int:
        return self.settings.copies if self.supervised else 1

    def fit(self, data: FitData, folder: Path, partner: Partner | None = None) -> None:
        """Fine-tune under a linear head or, given a partner, under that."""
        examples = data.examples()
        for copy in range(self.copies):
            done = data.scratch / str(copy)  # outlives a run that is killed on a later copy
            if not (done / HEAD).exists():
                self._fit_copy(data, examples, copy, done, partner)
            shutil.copytree(done, folder / str(copy), copy_function=link_or_copy)

    def _fit_copy(
        self, data: FitData, examples: Examples, copy: int, folder: Path, partner: Partner | None
    ) -> None:
        torch.manual_seed(data.seed + copy)
        reader = Reader(self.settings.model, self.settings, torch.float32)
        reader.encoder.prepare_for_tuning(self.settings, self.runtime)
        head = nn.Linear(reader.width, len(data.taxonomy))
        rest = partner(reader.width) if partner else None
        chosen = subset(examples.entities, copy, self.copies)

        def loss_of(batch: np.ndarray) -> Tensor:
            numbers = chosen[batch]
            vectors = reader(reader.tokenise([examples.inputs[number] for number in numbers]))
            types = [examples.types[number] for number in numbers]
            targets = multi_hot(types, len(data.taxonomy), vectors.device)
            if rest is None:
                return softmax_loss(head(nn.functional.dropout(vectors, DROPOUT)), targets)
            return rest(vectors, numbers) + softmax_loss(head(vectors.detach()), targets)

        tune(
            nn.ModuleList([reader, head, rest] if rest else [reader, head]),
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
        device, dtype = self.runtime.device, self.runtime.dtype
        models: Sequence[str | Path] = tuned or [self.settings.model]
        self._readers = [Reader(model, self.settings, dtype).to(device).eval() for model in models]
        self._heads = [load_file(model / HEAD, str(device)) for model in tuned]

    def encode(self, inputs: Sequence[Opening]) -> Features:
        readers, heads = self._readers, self._heads
        pages = readers[0].tokenise(inputs)

        def forward(batch: np.ndarray) -> Tensor:
            vectors = [reader([pages[number] for number in batch]).float() for reader in readers]
            if not heads:
                return vectors[0]
            logits = [nn.functional.linear(v, **h) for v, h in zip(vectors, heads, strict=True)]
            return verdict(torch.cat(vectors, 1), torch.stack(logits).mean(0).log_softmax(1))

        width = len(readers) * readers[0].width + (len(heads[0]["bias"]) if heads else 0)
        lengths = [len(tokens) for _, tokens in pages]
        return Features.dense(run_batches(forward, lengths, width, self.runtime))
