"""Time screenshots beside Playwright and timm.

Both systems get the same pages, every core, and a warm-up on other pages. Only wikityper is charged
for gathering each page and its files into one document.
"""

import io
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.speed.encoder import centred_cosine
from benchmarks.speed.timing import PRODUCT, Timing
from wikityper.corpus.article import Article, from_batch
from wikityper.corpus.dumps import find_dumps, read_dump
from wikityper.corpus.media import Media
from wikityper.extractors.runtime import Runtime
from wikityper.extractors.screenshot import Screenshot, ScreenshotSettings, find_chromium
from wikityper.extractors.screenshot.sheet import PAGE_HEIGHT, PAGE_WIDTH

SOURCES = {"with HTML and pictures": "illustrated/*.zim", "text only": "typed/dumps/**/dewiki*"}
PAGES, WARM_UP, BATCH, COMPARED = 96, 16, 8, 32
SETTINGS = ScreenshotSettings()


class PlainNetwork:
    """timm's model in fp32, on the whole picture."""

    def __init__(self) -> None:
        self.model = timm.create_model(f"hf-hub:{SETTINGS.model}", pretrained=True, num_classes=0)
        config = timm.data.resolve_model_data_config(self.model.eval())
        self.transform = timm.data.create_transform(
            **config | {"crop_pct": 1, "crop_mode": "squash"}
        )

    @torch.inference_mode()
    def __call__(self, images: Sequence[Image.Image]) -> np.ndarray:
        pixels = torch.stack([self.transform(image.convert("RGB")) for image in images])
        return torch.cat([self.model(batch) for batch in pixels.split(BATCH)]).numpy()


@contextmanager
def plain_playwright() -> Iterator[Callable[[str], Image.Image]]:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=find_chromium()).new_page(
            viewport={"width": PAGE_WIDTH, "height": PAGE_HEIGHT},
            java_script_enabled=False,
            offline=True,
        )

        def shoot(page: str) -> Image.Image:
            tab.set_content(page)
            return Image.open(io.BytesIO(tab.screenshot()))

        yield shoot


def sample(data: Path, pattern: str) -> tuple[list[Article], Media]:
    [dump] = find_dumps(sorted(data.glob(pattern)))
    articles = [article for chunk in read_dump(dump) for article in from_batch(chunk.articles)]
    chosen = np.random.default_rng(0).permutation(len(articles))[: WARM_UP + PAGES]
    archives = {dump.wiki: dump.path} if dump.path.suffix == ".zim" else {}
    return [articles[number] for number in chosen], Media(archives, [])


def measure(data: Path, work: Path) -> list[Timing]:
    network, runtime, timings = PlainNetwork(), Runtime.choose("cpu"), []
    for kind, pattern in SOURCES.items():
        stage, (articles, media) = f"Screenshot and Inception, {kind}", sample(data, pattern)
        with closing(Screenshot(SETTINGS, runtime)) as ours:
            ours.load(None)
            ours.encode(first := [ours.read(article, media) for article in articles[:WARM_UP]])
            started = time.perf_counter()
            pages = [ours.read(article, media) for article in articles[WARM_UP:]]
            features = ours.encode(pages)
            seconds = time.perf_counter() - started
            exact = network(ours.render(pages[:COMPARED]))
        cosine = centred_cosine(features.values[:COMPARED].astype(np.float32), exact)
        precision = "bf16" if runtime.dtype == torch.bfloat16 else "fp32"
        note = f"{precision}; centred cosine to fp32 on the same screenshots {cosine:.4f}"
        timings.append(Timing(stage, PRODUCT, int(features.present.sum()), seconds, "pages", note))

        with plain_playwright() as shoot:
            network([shoot(page) for page in first[:BATCH]])
            started = time.perf_counter()
            network([shoot(page) for page in pages])
            seconds = time.perf_counter() - started
        note = f"{PAGE_WIDTH} × {PAGE_HEIGHT}, fp32"
        timings.append(Timing(stage, "Playwright and timm", len(pages), seconds, "pages", note))
    return timings
