"""Untrusted picture files, tiled on one canvas."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

MAX_PIXELS = 50_000_000
BACKGROUND = "white"  # what a page shows behind a transparent picture
# Pillow knows more formats, but wikis do not show them, and EPS would start Ghostscript.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "TIFF")


class Canvas(NamedTuple):
    image: Image.Image
    boxes: np.ndarray  # left, top, right and bottom of each picture, as shares of the canvas


def is_usable(content: bytes, min_side: int) -> bool:
    """Whether the header shows a raster picture that is neither an icon nor too large."""
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            return min(image.size) >= min_side and math.prod(image.size) <= MAX_PIXELS
    except Exception:  # Pillow's parsers raise many kinds on damaged files
        return False


def tile(pictures: Sequence[bytes], cell: int) -> Canvas | None:
    """Usable pictures in a grid of square cells, in reading order; None if all are damaged."""
    images = [image for content in pictures if (image := _decode(content, cell))]
    if not images:
        return None
    columns = math.ceil(math.sqrt(len(images)))
    size = cell * columns, cell * math.ceil(len(images) / columns)
    canvas = Image.new("RGB", size, BACKGROUND)
    boxes = []
    for number, image in enumerate(images):
        row, column = divmod(number, columns)
        left = column * cell + (cell - image.width) // 2
        top = row * cell + (cell - image.height) // 2
        canvas.paste(image, (left, top), image)
        boxes.append((left, top, left + image.width, top + image.height))
    return Canvas(canvas, np.divide(boxes, (*size, *size), dtype=np.float32))


def _decode(content: bytes, cell: int) -> Image.Image | None:
    """The first frame, upright and in RGBA, with its longer side scaled to `cell`."""
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as file:
            file.draft(None, (cell, cell))  # a JPEG then decodes at as little as an eighth
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I;16"):  # `convert` would clip it to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA")
    except Exception:  # as in `is_usable`
        return None
    width, height = (max(1, side * cell // max(image.size)) for side in image.size)
    return image.resize((width, height), reducing_gap=2)
