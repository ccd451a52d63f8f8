"""The page as headless Chromium renders it, encoded by an image network."""

from wikityper.extractors.screenshot.browser import find_chromium
from wikityper.extractors.screenshot.extractor import Screenshot, ScreenshotSettings

__all__ = ["Screenshot", "ScreenshotSettings", "find_chromium"]
