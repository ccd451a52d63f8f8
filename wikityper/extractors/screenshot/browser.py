"""Headless Chromium, shut off from scripts, the network and local files."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from wikityper.common.errors import InputError
from wikityper.common.progress import note
from wikityper.extractors.screenshot.sheet import PAGE_HEIGHT, PAGE_WIDTH, Sheet

if TYPE_CHECKING:
    from playwright import async_api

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
    """One Chromium, started on first use. All calls must come from one thread.

    Playwright is driven through asyncio, which can time out the calls that take no timeout.
    """

    def __init__(self, program: str, width: int, timeout: float):
        self._program, self._timeout = program, timeout
        self._size = width, width * PAGE_HEIGHT // PAGE_WIDTH
        self._sandboxed = os.name != "posix" or os.geteuid() != 0  # no sandbox for root
        self._loop = asyncio.Runner()
        self._playwright: async_api.Playwright | None = None
        self._sheet: Sheet | None = None
        self._sheets_left = 0

    def render(self, pages: Sequence[str]) -> list[Image.Image | None]:
        """Screenshots of a sheet's pages; None for one that also fails alone in a new browser."""
        if images := self._attempt(pages):
            return [*images]
        return [images[0] if (images := self._attempt([page])) else None for page in pages]

    def close(self) -> None:
        loop, playwright = self._loop, self._playwright
        self._loop, self._playwright, self._sheet = asyncio.Runner(), None, None
        with loop:
            if playwright:
                loop.run(playwright.stop())  # ends Chromium too, by force if need be

    def _attempt(self, pages: Sequence[str]) -> list[Image.Image] | None:
        from playwright.async_api import Error

        if self._sheet and (self._sheet.is_full or not self._sheets_left):
            self.close()
        sheet = self._sheet or self._start()
        self._sheets_left -= 1
        try:
            return self._loop.run(asyncio.wait_for(sheet.shoot(pages), self._timeout))
        except (Error, TimeoutError):
            self.close()
            return None

    def _start(self) -> Sheet:
        from playwright.async_api import Error

        try:
            self._sheet = self._loop.run(asyncio.wait_for(self._open(), START_SECONDS))
        except (Error, TimeoutError) as error:
            self.close()
            reason = str(error).partition("\n")[0] or f"no answer in {START_SECONDS} s"
            cause = f"Chromium does not start ({reason}); name another with screenshot.chromium"
            raise InputError(cause, self._program) from error
        self._sheets_left = SHEETS_PER_LAUNCH
        return self._sheet

    async def _open(self) -> Sheet:
        from playwright.async_api import async_playwright

        self._playwright = await async_playwright().start()
        sheet = await Sheet.open(await self._launch(self._playwright), *self._size)
        # A test page, so that a broken browser is not mistaken for many bad pages.
        await sheet.shoot(["<p>ready"])
        return sheet

    async def _launch(self, playwright: "async_api.Playwright") -> "async_api.Browser":
        from playwright.async_api import Error

        try:
            return await playwright.chromium.launch(
                executable_path=self._program, args=_SWITCHES, chromium_sandbox=self._sandboxed
            )
        except Error as error:
            if not self._sandboxed or "sandboxing failed" not in error.message:
                raise
        note("screenshot: this system cannot run Chromium's sandbox, so it is off")
        self._sandboxed = False
        return await self._launch(playwright)
