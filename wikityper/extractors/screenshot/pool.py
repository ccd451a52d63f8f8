"""Browsers that draw ahead of whoever takes their screenshots."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle

from PIL import Image

from wikityper.common.batches import batched
from wikityper.extractors.screenshot.browser import Browser
from wikityper.extractors.screenshot.sheet import PAGES_PER_SHEET


class BrowserPool:
    """Playwright is tied to the thread that started it, so each browser has its own."""

    def __init__(self, browsers: Iterable[Browser]):
        self._workers = [(browser, ThreadPoolExecutor(1, "browser")) for browser in browsers]

    def render(self, pages: Iterable[str]) -> Iterator[Image.Image | None]:
        """The screenshots in the order of the pages."""
        workers = cycle(self._workers)
        sheets: deque[Future[list[Image.Image | None]]] = deque()
        try:
            for sheet in batched(pages, PAGES_PER_SHEET):
                browser, thread = next(workers)
                sheets.append(thread.submit(browser.render, sheet))
                if len(sheets) > 2 * len(self._workers):
                    yield from sheets.popleft().result()
            while sheets:
                yield from sheets.popleft().result()
        finally:
            for unwanted in sheets:
                unwanted.cancel()

    def close(self) -> None:
        for browser, thread in self._workers:
            thread.submit(browser.close)
        for _, thread in self._workers:
            thread.shutdown()
