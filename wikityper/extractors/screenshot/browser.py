"""Headless Chromium, shut off from scripts, the network and local files."""

import io
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from wikityper.common.errors import InputError
from wikityper.common.progress import note

if TYPE_CHECKING:
    from playwright import sync_api

PAGE_WIDTH, PAGE_HEIGHT = 1000, 2000
# Taking a screenshot costs more than drawing a page, so pages stand side by side on a sheet.
PAGES_PER_SHEET = 8
SHEETS_PER_LAUNCH = 100  # a long-lived browser leaks
START_SECONDS = 120

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_SWITCHES = (
    "--host-resolver-rules=MAP * ~NOTFOUND",  # stops preconnect, which the policy does not cover
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-gpu",
    "--blink-settings=imageAnimationPolicy=2",  # animated pictures stay at their first frame
)
# The frames inherit this policy, and nothing in them can loosen it.
_POLICY = "default-src 'none'; img-src data:; font-src data:; style-src data: 'unsafe-inline'"


def find_chromium(setting: str | None = None) -> str | None:
    """The program that `setting` names; without one, Chromium on PATH or Playwright's own."""
    if setting:
        return shutil.which(Path(setting).expanduser())
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return found
    with ThreadPoolExecutor(1) as thread:  # Playwright refuses a thread that runs an event loop
        return shutil.which(thread.submit(_playwrights_chromium).result())


def _playwrights_chromium() -> str:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        return playwright.chromium.executable_path


class Browser:
    """One Chromium, started on first use. All calls must come from one thread."""

    def __init__(self, program: str, width: int, timeout: float):
        self._program, self._timeout = program, timeout
        self._width, self._height = width, width * PAGE_HEIGHT // PAGE_WIDTH
        self._sandboxed = os.name != "posix" or os.geteuid() != 0  # Chromium's refuses root
        self._playwright: sync_api.Playwright | None = None
        self._tab: sync_api.Page | None = None
        self._sheets_left = 0

    def render(self, pages: Sequence[str]) -> list[Image.Image | None]:
        """Screenshots of a sheet's pages; None for one that also fails alone in a new browser."""
        if images := self._attempt(pages):
            return [*images]
        return [images[0] if (images := self._attempt([page])) else None for page in pages]

    def close(self) -> None:
        playwright, self._playwright, self._tab = self._playwright, None, None
        if playwright:
            playwright.stop()  # ends Chromium too, by force if need be

    def _attempt(self, pages: Sequence[str]) -> list[Image.Image] | None:
        from playwright.sync_api import Error

        if not self._sheets_left:
            self.close()
        tab = self._tab or self._start()
        self._sheets_left -= 1
        try:
            return self._shoot(tab, pages, self._timeout)
        except Error:
            self.close()
            return None

    def _start(self) -> "sync_api.Page":
        from playwright.sync_api import Error, sync_playwright

        self._playwright = sync_playwright().start()
        try:
            self._tab = self._launch(self._playwright).new_page(
                viewport={"width": self._width * PAGES_PER_SHEET, "height": self._height},
                java_script_enabled=False,
                offline=True,
                accept_downloads=False,
            )
            # A browser that cannot draw this would pass for a run of bad pages.
            self._shoot(self._tab, ["<p>ready"], START_SECONDS)
        except Error as error:
            self.close()
            cause = f"Chromium does not start ({error.message.splitlines()[0]})"
            raise InputError(
                f"{cause}; name another with screenshot.chromium", self._program
            ) from error
        self._sheets_left = SHEETS_PER_LAUNCH
        return self._tab

    def _launch(self, playwright: "sync_api.Playwright") -> "sync_api.Browser":
        from playwright.sync_api import Error

        try:
            return playwright.chromium.launch(
                executable_path=self._program,
                args=_SWITCHES,
                chromium_sandbox=self._sandboxed,
                timeout=START_SECONDS * 1000,
            )
        except Error as error:
            if not self._sandboxed or "sandboxing failed" not in error.message:
                raise
        note("screenshot: this system cannot run Chromium's sandbox, so it is off")
        self._sandboxed = False
        return self._launch(playwright)

    def _shoot(
        self, tab: "sync_api.Page", pages: Sequence[str], seconds: float
    ) -> list[Image.Image]:
        tab.set_content(_sheet(pages, self._width), timeout=seconds * 1000)
        png = tab.screenshot(caret="initial", timeout=seconds * 1000)
        sheet = Image.open(io.BytesIO(png)).convert("RGB")
        edges = (place * self._width for place in range(len(pages)))
        return [sheet.crop((left, 0, left + self._width, self._height)) for left in edges]


def _sheet(pages: Sequence[str], width: int) -> str:
    # Frames of one origin share a process, which is quicker. `will-change` draws each on a layer
    # of its own; without it, a page's pixels depend on its place in the row.
    frames = "".join(
        f'<iframe sandbox="allow-same-origin" scrolling="no" style="left:{place * width}px" '
        f'srcdoc="{escape(page)}"></iframe>'
        for place, page in enumerate(pages)
    )
    return (
        f'<!DOCTYPE html><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        "<style>html{overflow:hidden}iframe{position:absolute;top:0;border:0;background:#fff;"
        f"width:{PAGE_WIDTH}px;height:{PAGE_HEIGHT}px;will-change:opacity;"
        f"transform:scale({width / PAGE_WIDTH});transform-origin:0 0}}</style>{frames}"
    )
