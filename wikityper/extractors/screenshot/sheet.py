"""A tab that shows pages side by side, each in a frame of its own.

Taking a screenshot costs more than drawing a page, and so does making a frame. So pages share a
screenshot, and are written into frames that stay.
"""

import asyncio
import io
import re
from base64 import b64decode
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from PIL import Image

if TYPE_CHECKING:
    from playwright import async_api

PAGE_WIDTH, PAGE_HEIGHT = 1000, 2000
PAGES_PER_SHEET = 8
POLL_SECONDS = 0.01
MAX_STYLE_CHARACTERS = 32 * 2**20

# The frames inherit this policy, and nothing in them can loosen it.
_POLICY = "default-src 'none'; img-src data:; font-src data:; style-src data: blob: 'unsafe-inline'"
_STYLE_LINK = re.compile(
    r'(<link[^<>]* href=")data:text/css;charset=utf-8;base64,([A-Za-z0-9+/=]*+)(?=")'
)
# Playwright runs these although the pages' own scripts are off. Events and timers stay off too.
_SHARE = """base64 => URL.createObjectURL(new Blob(
    [Uint8Array.from(atob(base64), letter => letter.charCodeAt(0))],
    {type: "text/css;charset=utf-8"}))"""
_WRITE = """pages => document.querySelectorAll("iframe").forEach((frame, place) => {
    // What these set outlasts document.open(), and would show in the next page.
    const lasting = "meta,base,style[title],link[title],body:is([link],[vlink],[alink],[text])";
    if (frame.contentDocument.querySelector(lasting)) frame.replaceWith(frame = frame.cloneNode());
    frame.contentDocument.open();
    frame.contentWindow.scrollTo(0, 0);
    frame.contentDocument.write("<!DOCTYPE html>" + (pages[place] ?? ""));
    frame.contentDocument.close();
})"""
_LOADED = """[...document.querySelectorAll("iframe")].every(
    frame => frame.contentDocument.readyState === "complete")"""


class Sheet:
    """Its calls never time out: `Browser` sets the limit."""

    def __init__(self, tab: "async_api.Page", session: "async_api.CDPSession", width: int):
        self._tab, self._session, self._width = tab, session, width
        self._styles: dict[str, str] = {}

    @classmethod
    async def open(cls, browser: "async_api.Browser", width: int, height: int) -> Self:
        tab = await browser.new_page(
            viewport={"width": width * PAGES_PER_SHEET, "height": height},
            java_script_enabled=False,
            offline=True,
            accept_downloads=False,
        )
        await tab.set_content(_frames(width), timeout=0)
        await tab.screenshot(caret="initial", timeout=0)  # a new tab's first CDP capture can fail
        return cls(tab, await tab.context.new_cdp_session(tab), width)

    @property
    def is_full(self) -> bool:
        return sum(map(len, self._styles)) > MAX_STYLE_CHARACTERS

    async def shoot(self, pages: Sequence[str]) -> list[Image.Image]:
        await self._tab.evaluate(_WRITE, [await self._sharing_styles(page) for page in pages])
        while not await self._tab.evaluate(_LOADED):
            await asyncio.sleep(POLL_SECONDS)
        shot = await self._session.send("Page.captureScreenshot", {"optimizeForSpeed": True})
        sheet = Image.open(io.BytesIO(b64decode(shot["data"]))).convert("RGB")
        edges = (place * self._width for place in range(len(pages)))
        return [sheet.crop((left, 0, left + self._width, sheet.height)) for left in edges]

    async def _sharing_styles(self, page: str) -> str:
        """A wiki's style sheets are most of each page. This way they are sent and parsed once."""
        parts = _STYLE_LINK.split(page)
        for place in range(2, len(parts), 3):
            if (style := parts[place]) not in self._styles:
                self._styles[style] = await self._tab.evaluate(_SHARE, style)
            parts[place] = self._styles[style]
        return "".join(parts)


def _frames(width: int) -> str:
    # Frames of one origin share a process, which is quicker. `will-change` draws each on a layer
    # of its own; without it, a page's pixels depend on its place in the row.
    frames = "".join(
        f'<iframe sandbox="allow-same-origin" scrolling="no" style="left:{left}px"></iframe>'
        for left in range(0, width * PAGES_PER_SHEET, width)
    )
    return (
        f'<!DOCTYPE html><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        "<style>html{overflow:hidden}iframe{position:absolute;top:0;border:0;background:#fff;"
        f"width:{PAGE_WIDTH}px;height:{PAGE_HEIGHT}px;will-change:opacity;"
        f"transform:scale({width / PAGE_WIDTH});transform-origin:0 0}}</style>{frames}"
    )
