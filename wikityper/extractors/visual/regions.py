"""What each picture on a canvas looks like to the frozen backbone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wikityper.common.batches import batched
from wikityper.common.errors import InputError
from wikityper.extractors.backbone import Backbone
from wikityper.extractors.runtime import Runtime
from wikityper.extractors.visual.canvas import Canvas, tile

PAGES_PER_BATCH = 16
MAX_DECODERS = 8  # each may hold a picture of the largest size
WHOLE_CANVAS = np.array([[0, 0, 1, 1]], np.float32)


class Regions(NamedTuple):
    """A row for the whole canvas, then one for each picture. No picture, no rows."""

    appearances: np.ndarray
    boxes: np.ndarray


class RegionReader:
    def __init__(self, model: str | Path, runtime: Runtime):
        self.backbone = Backbone(model).to(runtime.device)
        self.runtime = runtime
        self.width: int = self.backbone.model.num_features
        if not self._gives_maps():
            raise InputError(f"setting 'visual.backbone': {model} is not a convolutional network")

    def read(self, pages: Sequence[Sequence[bytes]]) -> Iterator[Regions]:
        """The regions of each page's pictures."""
        with ThreadPoolExecutor(min(MAX_DECODERS, torch.get_num_threads())) as decoders:
            for batch in batched(pages, PAGES_PER_BATCH):
                canvases = decoders.map(partial(tile, cell=self.backbone.size), batch)
                yield from self._describe(list(canvases))

    def _describe(self, canvases: Sequence[Canvas | None]) -> list[Regions]:
        nothing = Regions(np.zeros((0, self.width), np.float32), WHOLE_CANVAS[:0])
        regions = [nothing] * len(canvases)
        # Padding canvases to one size would make a vector depend on its neighbours.
        by_size: dict[tuple[int, int], dict[int, Canvas]] = defaultdict(dict)
        for number, canvas in enumerate(canvases):
            if canvas:
                by_size[canvas.image.size][number] = canvas
        for group in by_size.values():
            maps = self._maps([canvas.image for canvas in group.values()]).cpu().numpy()
            for (number, canvas), grid in zip(group.items(), maps, strict=True):
                boxes = np.concatenate([WHOLE_CANVAS, canvas.boxes])
                regions[number] = Regions(np.stack([_pool(grid, box) for box in boxes]), boxes)
        return regions

    @torch.no_grad()
    def _maps(self, images: Sequence[Image.Image]) -> Tensor:
        with self.runtime.autocast():
            return self.backbone.feature_map(self.backbone.pixels(images)).float()

    def _gives_maps(self) -> bool:
        try:
            maps = self._maps([Image.new("RGB", (2 * self.backbone.size, self.backbone.size))])
        except AssertionError:  # how timm's transformers refuse another size than their own
            return False
        return maps.ndim == 4 and maps.shape[1] == self.width


def _pool(grid: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The mean of the feature map's cells that the box touches."""
    _, rows, columns = grid.shape
    left, top, right, bottom = (box * (columns, rows, columns, rows)).round(3)  # thirds are inexact
    return grid[:, int(top) : math.ceil(bottom), int(left) : math.ceil(right)].mean((1, 2))
