"""An article as one HTML document that holds its own pictures and style sheets.

Elements are removed to keep screenshots repeatable and inputs small. Safety is the browser's job.
"""

from base64 import b64encode

from lxml import etree

from wikityper.corpus.article import Article
from wikityper.corpus.media import Media, resolve
from wikityper.extractors.screenshot.layout import STYLE, VISIBLE_CHARACTERS, lay_out

MAX_HTML_CHARACTERS = 1_000_000
MAX_FILES = 200
MAX_FILE_BYTES = 16 * 2**20  # of one page's pictures and style sheets together

_NOT_SHOWN = ("script", "iframe", "frame", "object", "animate", "animatetransform", "set")
# lxml takes what follows <source> or <embed> for its content, so these lose only their tags.
_UNWRAPPED = ("meta", "base", "embed", "source", "track", "marquee")
# Turns animations off. In CSS, !important rules of the first layer beat all others.
_STILL = "@layer{*,::before,::after{animation:none!important;transition:none!important}}"
_GREY = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 3" style="background:#bbb"/>'


def page_of(article: Article, media: Media) -> str | None:
    """The dump's own HTML, else a page laid out from wikitext or text, else None."""
    root = _parse(article.html or "")
    if root is None:
        if not article.text.strip():
            return None
        root = _parse(lay_out(article))
    etree.strip_elements(root, *_NOT_SHOWN, with_tail=False)
    etree.strip_tags(root, *_UNWRAPPED)
    for section in root.iterfind(".//details[@data-level]"):
        section.set("open", "")  # Kiwix leaves its sections for a script to unfold
    _cut_below_the_fold(root)
    files = _Files(article, media)
    style = etree.Element("style")
    style.text = _STILL if _embed_style_sheets(root, files) else _STILL + STYLE
    root.insert(0, style)
    _embed_pictures(root, files)
    return etree.tostring(root.getroottree(), method="html", encoding=str)


class _Files:
    """Reads the files that one page refers to, up to MAX_FILES and MAX_FILE_BYTES."""

    def __init__(self, article: Article, media: Media):
        self._article, self._media = article, media
        self._files_left, self._bytes_left = MAX_FILES, MAX_FILE_BYTES

    def read(self, address: str) -> bytes | None:
        path = resolve(self._article.path or "", address)
        if not address or not path or self._files_left <= 0 or self._bytes_left <= 0:
            return None
        content = self._media.read(self._article.wiki, path) or b""
        self._files_left -= 1
        self._bytes_left -= len(content)
        return content if self._bytes_left >= 0 else None


def _parse(html: str) -> etree._Element:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, default_doctype=False)
    return etree.fromstring(html[:MAX_HTML_CHARACTERS].encode(errors="replace"), parser)


def _cut_below_the_fold(root: etree._Element) -> None:
    """Drop what follows a screenful of paragraphs. Those in boxes may be hidden, so don't count."""
    seen = 0
    for paragraph in root.iter("p"):
        if next(paragraph.iterancestors("table", "figure", "aside", "p"), None) is None:
            seen += len(" ".join("".join(paragraph.itertext()).split()))
        if seen > VISIBLE_CHARACTERS:
            for element in (paragraph, *paragraph.iterancestors())[:-1]:
                parent = element.getparent()
                del parent[parent.index(element) + 1 :]
            return


def _embed_style_sheets(root: etree._Element, files: _Files) -> bool:
    """Whether the dump had any of the page's style sheets."""
    found = False
    for link in root.iter("link"):
        is_style = link.get("rel", "").lower() == "stylesheet"
        if is_style and (content := files.read(link.get("href", ""))):
            link.set("href", _data_address("text/css;charset=utf-8", content))
            found = True
        else:
            link.attrib.clear()
    return found


def _embed_pictures(root: etree._Element, files: _Files) -> None:
    for image in root.iter("img"):
        for choice in ("srcset", "loading", "decoding"):
            image.attrib.pop(choice, None)
        if not (address := image.get("src", "")).startswith("data:"):
            content = files.read(address) or _GREY
            # Chromium tells bitmap formats apart by their content, but SVG has to be declared.
            is_svg = content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
            image.set("src", _data_address("image/svg+xml" if is_svg else "image/png", content))


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
