"""The `visual` aspect: the text and the article's pictures, encoded together."""

import inspect
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from safetensors.torch import load_file, save_file
from torch import Tensor

from wikityper.common.batches import batched
from wikityper.common.errors import InputError
from wikityper.common.files import read_json, write_json
from wikityper.common.progress import progress
from wikityper.common.spool import Spool
from wikityper.corpus.article import Article, distinct
from wikityper.corpus.media import Media
from wikityper.extractors.base import Examples, Extractor, FitData
from wikityper.extractors.encoder import Encoder, EncoderSettings, opening, run_batches
from wikityper.extractors.pretrained import revision_of
from wikityper.extractors.tuning import multi_hot, softmax_loss, tune, verdict
from wikityper.extractors.visual.canvas import is_usable
from wikityper.extractors.visual.network import VisualParts, VLBert
from wikityper.extractors.visual.regions import PAGES_PER_BATCH, RegionReader, Regions
from wikityper.store.features import Features

BACKBONE = "backbone"
ENCODER = "encoder"
PARTS = "parts.safetensors"
SHAPE = "shape.json"


class VisualSettings(EncoderSettings):
    backbone: str = "timm/resnet18.a1_in1k"
    max_tokens: int = Field(48, ge=4)
    max_pictures: int = Field(4, ge=1, le=16)
    min_side: PositiveInt = 64  # in pixels; a smaller picture is an icon
    text_only: bool = False  # whether an article with no picture is encoded from its text
    min_steps: PositiveInt = 40
    batch_size: PositiveInt = 16
    head_learning_rate: PositiveFloat = 3e-3


class VisualInput(NamedTuple):
    text: str
    pictures: list[bytes]


class Example(NamedTuple):
    tokens: list[int]
    regions: Regions
    types: tuple[int, ...]


class Visual(Extractor[VisualSettings, VisualInput]):
    name = "visual"
    settings_type = VisualSettings
    fields = ("wiki", "title", "text", "pictures")

    def read(self, article: Article, media: Media) -> VisualInput | None:
        settings = self.settings
        files = (media.read(article.wiki, name) for name in distinct(article.pictures))
        usable = (file for file in files if file and is_usable(file, settings.min_side))
        page = VisualInput(
            opening(article, settings.max_tokens), [*islice(usable, settings.max_pictures)]
        )
        return page if self._is_enough(page.text, len(page.pictures)) else None

    def identity(self) -> dict[str, Any]:
        settings = self.settings
        return {"model": revision_of(settings.model), "backbone": revision_of(settings.backbone)}

    @property
    def supervised(self) -> bool:
        return True

    def fit(self, data: FitData, folder: Path) -> None:
        types = len(data.taxonomy)
        write_json(folder / SHAPE, {"types": types})
        labelled = data.examples()
        if not labelled:
            return
        encoder = self._encoder(self.settings.model, torch.float32)
        reader = RegionReader(self.settings.backbone, self.runtime)
        examples, centre = self._prepare(labelled, encoder, reader, data.scratch)
        if not examples:
            return
        encoder.prepare_for_tuning(self.settings, self.runtime)
        network = VLBert(encoder, VisualParts(centre, encoder.width, types))

        def loss_of(batch: np.ndarray) -> Tensor:
            tokens, regions, labels = zip(*(examples[number] for number in batch), strict=True)
            _, logits = network(tokens, regions)
            return softmax_loss(logits, multi_hot(labels, types, logits.device))

        tune(
            network,
            loss_of,
            len(examples),
            self.settings,
            pretrained=[encoder],
            name=self.name,
            runtime=self.runtime,
            seed=data.seed,
            scratch=data.scratch,
        )
        encoder.to("cpu", self.runtime.dtype).save(folder / ENCODER)
        reader.backbone.cpu().save(folder / BACKBONE)
        save_file(network.parts.cpu().state_dict(), folder / PARTS)

    def load(self, folder: Path | None) -> None:
        assert folder is not None
        self._types: int = read_json(folder / SHAPE)["types"]
        self._network: VLBert | None = None
        if (folder / PARTS).exists():
            encoder = self._encoder(folder / ENCODER, self.runtime.dtype)
            weights = load_file(folder / PARTS)
            parts = VisualParts(weights["centre"], encoder.width, self._types)
            parts.load_state_dict(weights)
            self._network = VLBert(encoder, parts).to(self.runtime.device).eval()
            self._reader = RegionReader(folder / BACKBONE, self.runtime)

    def encode(self, inputs: Sequence[VisualInput]) -> Features:
        network = self._network
        if network is None:
            return Features.absent(len(inputs), self._types)
        tokens, regions, present = self._tokens_and_regions(inputs, network.encoder, self._reader)

        def forward(batch: np.ndarray) -> Tensor:
            hidden, logits = network([tokens[n] for n in batch], [regions[n] for n in batch])
            return verdict(hidden, logits.log_softmax(1))

        lengths = [len(ids) + len(seen.boxes) for ids, seen in zip(tokens, regions, strict=True)]
        width = network.encoder.width + self._types
        return Features.dense(run_batches(forward, lengths, width, self.runtime), present)

    def _is_enough(self, text: str, pictures: int) -> bool:
        return pictures > 0 or (self.settings.text_only and text != "")

    def _encoder(self, model: str | Path, dtype: torch.dtype) -> Encoder:
        encoder = Encoder(model, self.settings.max_tokens, dtype)
        if "position_ids" not in inspect.signature(encoder.model.forward).parameters:
            raise InputError(f"setting 'visual.model': {model} is not built like BERT or XLM-R")
        room = encoder.positions - self.settings.max_pictures - 1  # END takes a place too
        encoder.max_tokens = min(encoder.max_tokens, room)
        return encoder

    def _tokens_and_regions(
        self, pages: Sequence[VisualInput], encoder: Encoder, reader: RegionReader
    ) -> tuple[list[list[int]], list[Regions], np.ndarray]:
        """Each page's tokens and regions, and whether enough is left once pictures are decoded."""
        regions = list(reader.read([page.pictures for page in pages]))
        present = [
            self._is_enough(page.text, len(seen.boxes))
            for page, seen in zip(pages, regions, strict=True)
        ]
        return encoder.tokenise([page.text for page in pages]), regions, np.array(present, bool)

    def _prepare(
        self, labelled: Examples, encoder: Encoder, reader: RegionReader, scratch: Path
    ) -> tuple[Spool[Example], Tensor]:
        """Run the frozen backbone once for all epochs. Also gives the mean appearance."""
        examples: Spool[Example] = Spool(scratch)
        total, count = np.zeros(reader.width), 0
        with progress(f"fit:{self.name}:pictures", len(labelled)) as bar:
            for numbers in batched(range(len(labelled)), PAGES_PER_BATCH):
                pages = [labelled.inputs[number] for number in numbers]
                tokens, regions, present = self._tokens_and_regions(pages, encoder, reader)
                for row in np.flatnonzero(present).tolist():
                    types = labelled.types[numbers[row]]
                    examples.append(Example(tokens[row], regions[row], types))
                    total += regions[row].appearances.sum(0)
                    count += len(regions[row].appearances)
                bar.update(len(pages))
        return examples, torch.from_numpy(total / max(1, count)).float()
