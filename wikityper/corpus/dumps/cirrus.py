"""CirrusSearch dumps: an index line, then a document line, for each page."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec

from wikityper.corpus import wikitext
from wikityper.corpus.article import Article
from wikityper.corpus.dumps.dump import Chunk, Dump, Record, Redirect, Skipped, describe
from wikityper.corpus.dumps.pieces import Piece, line_pieces
from wikityper.corpus.dumps.workers import parse_all
from wikityper.corpus.wikitext.names import MAIN, Site


class _Index(msgspec.Struct, gc=False):
    id: int | str | None = msgspec.field(name="_id", default=None)
    kind: str = msgspec.field(name="_type", default="page")


class _Source(msgspec.Struct, gc=False):
    title: str
    namespace: int = MAIN


class _Line(msgspec.Struct, gc=False):
    """Either kind of line: only an index line has `index`."""

    index: _Index | None = None
    page_id: int | None = None
    page_type: str | None = None
    wiki: str | None = None
    language: str | None = None
    namespace: int = MAIN
    title: str | None = None
    version: int | None = None
    wikibase_item: str | None = None
    text: str | None = None
    opening_text: str | None = None
    source_text: str | None = None
    category: list[str] | None = None
    template: list[str] | None = None
    outgoing_link: list[str] | None = None
    redirect: list[_Source] | None = None


INDEX_LINE = re.compile(rb'^[ \t]*+\{\s*+"index"\s*+:\s*+\{', re.MULTILINE)
_INDEXED_ID = re.compile(rb'\s*+\{\s*+"index"[^\n]*?"_id"\s*+:\s*+"?([0-9]{1,18})\b')
_decode = msgspec.json.Decoder(_Line).decode
_MODULE = {"Module", "Modul", "Módulo", "Modulo", "Moduł", "Модуль", "モジュール", "模块", "وحدة"}
_TRIES = 100
_MAX_BLANKS = 1000
_OPENING_WITHIN = 2000
_OPENING_WORDS = 24
_FIRST_PROSE = re.compile(r"\n(?!_)[\w'\"«“][^\n]{0,120}")
# French Wikipedia's banners are indexed as text.
_BANNERS = re.compile(
    r"(?:Cet article est une ébauche .{0,400}? correspondants\. "
    r"|Pour les articles homonymes, voir .{0,200}?\. )+"
)


def identify(path: Path) -> list[Dump]:
    documents = (page for piece in line_pieces(path, _boundary) for page in _documents(piece))
    pages = (page for page in islice(documents, _TRIES) if isinstance(page, _Line))
    first = next(pages, _Line())
    return [describe(path, first.wiki or "", first.language or "")]


def read(dump: Dump) -> Iterator[Chunk]:
    return parse_all(partial(_records, dump), line_pieces(dump.path, _boundary), dump.path)


def _boundary(lines: bytearray) -> int:
    """Where the last whole page ends: an index line stays with its document."""
    end = text_end = lines.rfind(b"\n") + 1
    while text_end and lines[text_end - 1] in b" \t\r\n" and end - text_end < _MAX_BLANKS:
        text_end -= 1
    start = lines.rfind(b"\n", 0, text_end) + 1
    return start if INDEX_LINE.match(lines, start, end) else end


def _records(dump: Dump, piece: Piece) -> Iterator[Record]:
    site = Site(capitalised=dump.capitalised)
    for page in _documents(piece):
        if isinstance(page, Skipped):
            yield page
        elif page.namespace == MAIN and page.page_type != "redirect":
            title = page.title or ""
            for source in page.redirect or ():
                if source.namespace == MAIN:
                    yield Redirect(source.title.replace("_", " "), title)
            yield Article(
                wiki=dump.wiki,
                page_id=page.page_id or 0,
                title=title,
                language=dump.language or page.language or "",
                revision=page.version,
                qid=page.wikibase_item or None,
                text=_text(page),
                links=_links(page.outgoing_link, site) if page.outgoing_link else [],
                categories=page.category or [],
                templates=template_names(page.template) if page.template else [],
                pictures=wikitext.picture_names(page.source_text) if page.source_text else [],
                wikitext=page.source_text,
            )


def _links(targets: list[str], site: Site) -> list[str]:
    return [t.replace("_", " ") for t in targets if ":" not in t or site.locate(t)[0] == MAIN]


def template_names(pages: list[str]) -> list[str]:
    """The templates' names without their prefix. Lua modules in the list are left out."""
    parts = (page.partition(":") for page in pages)
    return [name or prefix for prefix, _, name in parts if prefix not in _MODULE]


def _text(page: _Line) -> str:
    """The text, without the notes and banners that come before its opening sentence."""
    text = page.text or page.opening_text or ""
    if page.text and page.opening_text:
        text = _starting_at(page.opening_text, text)
    line = page.source_text and _FIRST_PROSE.search("\n" + page.source_text)
    if line and "'''" in line[0]:  # the subject in bold marks the opening sentence
        text = _starting_at(wikitext.plain_text(line[0]), text)
    banners = _BANNERS.match(text)
    return text[banners.end() :] if banners else text


def _starting_at(opening: str, text: str) -> str:
    return text[max(0, text.find(opening[:_OPENING_WORDS], 0, _OPENING_WITHIN)) :]


def _documents(piece: Piece) -> Iterator[_Line | Skipped]:
    """Each page's document, with its title and id checked."""
    if piece.oversized:
        yield piece.too_large(_INDEXED_ID.match(piece.data))
        return
    index, number = None, 0
    for number, text in piece.lines():
        try:
            line = _decode(text)
            if line.index is None and (index is None or index.kind != "namespace"):
                _set_page_id(line, index)
                yield line
            elif line.index and index:
                yield Skipped("the index line before it has no document", piece.place(number))
            index = line.index
        except (ValueError, RecursionError) as error:
            index = None
            yield piece.unreadable(number, error)
    if index and piece.last:
        raise piece.cut_off(number)
    if index:
        yield Skipped("the index line has no document", piece.place(number))


def _set_page_id(document: _Line, index: _Index | None) -> None:
    if document.page_id is None and index and str(index.id).isdecimal():
        document.page_id = int(str(index.id))
    if document.page_id is None or not document.title:
        raise ValueError("it has no page id or no title")
    if not (0 <= document.page_id < 2**63 and 0 <= (document.version or 0) < 2**63):
        raise ValueError("its page id or version is out of range")
