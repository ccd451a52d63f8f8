"""The `screenshot` aspect."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from wikityper.common.errors import InputError
from wikityper.common.progress import note, progress
from wikityper.common.spool import Spool
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.extractors.backbone import Backbone
from wikityper.extractors.base import Extractor, FitData
from wikityper.extractors.pretrained import revision_of
from wikityper.extractors.screenshot.browser import Browser, find_chromium
from wikityper.extractors.screenshot.network import ImageClassifier
from wikityper.extractors.screenshot.page import page_of
from wikityper.extractors.screenshot.pool import BrowserPool
from wikityper.extractors.screenshot.sheet import PAGE_WIDTH, PAGES_PER_SHEET
from wikityper.extractors.tuning import TuningSettings, multi_hot, softmax_loss, tune
from wikityper.store.features import Features

CORES_PER_BROWSER = 2
MAX_DEFAULT_BROWSERS = 8
GPU_BATCH = 32
PAGES_PER_CHUNK = 128  # a page holds its pictures, and can reach a megabyte


class ScreenshotSettings(TuningSettings):
    model: str = "timm/inception_v3.tv_in1k"
    finetune: bool = False
    width: int = Field(300, ge=32, le=PAGE_WIDTH)  # in pixels; the layout stays as it is
    chromium: str | None = None
    browsers: PositiveInt | None = None
    timeout: PositiveFloat = 30  # seconds
    batch_size: PositiveInt = 16
    max_steps: PositiveInt | None = 50_000


class Screenshot(Extractor[ScreenshotSettings, str]):
    name = "screenshot"
    settings_type = ScreenshotSettings
    fields = ("wiki", "title", "language", "text", "pictures", "wikitext", "html", "path")
    speed_settings = frozenset({"chromium", "browsers", "timeout"})

    _pool: BrowserPool | None = None

    def read(self, article: Article, media: Media) -> str | None:
        return page_of(article, media)

    def identity(self) -> dict[str, Any]:
        self._chromium()
        return {"model": revision_of(self.settings.model)}

    @property
    def chunk_size(self) -> int:
        return PAGES_PER_CHUNK

    @property
    def supervised(self) -> bool:
        return self.settings.finetune

    def render(self, inputs: Sequence[str]) -> list[Image.Image | None]:
        """Screenshots, None where the browser failed. This needs no `load`, but `close` after."""
        return list(self._screenshots(inputs))

    def fit(self, data: FitData, folder: Path) -> None:
        network = ImageClassifier(Backbone(self.settings.model), len(data.taxonomy))
        pngs, types = self._drawn_examples(data, network.backbone)
        if not types:
            raise InputError(
                "screenshot.finetune needs labelled pages with text or HTML: pass --labels"
            )

        def loss_of(batch: np.ndarray) -> Tensor:
            images = [Image.open(io.BytesIO(pngs[number])) for number in batch]
            logits = network.logits(network.backbone.pixels(images))
            targets = multi_hot([types[n] for n in batch], len(data.taxonomy), logits.device)
            return softmax_loss(logits, targets)

        tune(
            network,
            loss_of,
            len(types),
            self.settings,
            pretrained=[network.backbone],
            name=self.name,
            runtime=self.runtime,
            seed=data.seed,
            scratch=data.scratch,
        )
        network.cpu().save(folder)

    def load(self, folder: Path | None) -> None:
        self._network: Backbone | ImageClassifier
        if self.supervised:
            assert folder is not None
            self._network = classifier = ImageClassifier.load(folder)
            classifier.head.to(self.runtime.device, self.runtime.dtype)
            self._backbone = classifier.backbone
            self._width = classifier.backbone.width + classifier.head.out_features
        else:
            self._network = self._backbone = Backbone(self.settings.model)
            self._width = self._backbone.width
        self._backbone.freeze(self.runtime)

    @torch.inference_mode()
    def encode(self, inputs: Sequence[str]) -> Features:
        vectors = np.zeros((len(inputs), self._width), np.float32)
        present = np.zeros(len(inputs), bool)
        drawn = self._drawn(inputs, self._backbone)
        batch_size = PAGES_PER_SHEET if self.runtime.device.type == "cpu" else GPU_BATCH
        while batch := dict(islice(drawn, batch_size)):
            pixels = self._backbone.pixels(list(batch.values()))
            vectors[list(batch)] = self._network(pixels).float().cpu().numpy()
            present[list(batch)] = True
        return Features.dense(vectors, present)

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def _chromium(self) -> str:
        named = self.settings.chromium
        if program := find_chromium(named):
            return program
        if named:
            raise InputError(f"setting 'screenshot.chromium': {named!r} is not a program")
        raise InputError(
            "the screenshot aspect needs Chromium: install it with `apt install chromium` or "
            "`playwright install chromium`, or pass --set screenshot.chromium=PATH"
        )

    def _screenshots(self, pages: Iterable[str]) -> Iterator[Image.Image | None]:
        settings = self.settings
        if self._pool is None:
            program = self._chromium()
            usual = min(max(1, (os.cpu_count() or 1) // CORES_PER_BROWSER), MAX_DEFAULT_BROWSERS)
            self._pool = BrowserPool(
                Browser(program, settings.width, settings.timeout)
                for _ in range(settings.browsers or usual)
            )
        failures = 0
        for image in self._pool.render(pages):
            failures += image is None
            yield image
        if failures:
            note(f"screenshot: pages left out because they hung or crashed the browser: {failures}")

    def _drawn(self, pages: Iterable[str], backbone: Backbone) -> Iterator[tuple[int, Image.Image]]:
        """The number of each page that could be drawn, and its picture at the network's size."""
        for number, image in enumerate(self._screenshots(pages)):
            if image is not None:
                yield number, image.resize((backbone.size, backbone.size), Image.Resampling.BICUBIC)

    def _drawn_examples(
        self, data: FitData, backbone: Backbone
    ) -> tuple[Spool[bytes], list[tuple[int, ...]]]:
        """Draw as many labelled pages as training will reach, once, as PNGs on disk."""
        examples, settings = data.examples(), self.settings
        reach = settings.max_steps and settings.max_steps * settings.batch_size
        chosen = np.sort(np.random.default_rng(data.seed).permutation(len(examples))[:reach])
        pngs: Spool[bytes] = Spool(data.scratch)
        types = []
        try:
            with progress("draw:screenshot", len(chosen)) as bar:
                for number, image in self._drawn((examples.inputs[n] for n in chosen), backbone):
                    image.save(png := io.BytesIO(), "PNG", compress_level=1)
                    pngs.append(png.getvalue())
                    types.append(examples.types[chosen[number]])
                    bar.update()
        finally:
            self.close()
        return pngs, types
