"""CirrusSearch dumps: an index line, then a document line, for each page."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from wikityper.common.errors import InputError
from wikityper.corpus import wikitext
from wikityper.corpus.article import Article
from wikityper.corpus.dumps.dump import Dump, IncompleteDump, Redirect, describe
from wikityper.corpus.dumps.stream import MAX_RECORD_BYTES, TOO_LARGE, blocks
from wikityper.corpus.wikitext_names import MAIN, Site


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


_decode = msgspec.json.Decoder(_Line).decode
_MODULE = {"Module", "Modul", "Módulo", "Modulo", "Moduł", "Модуль", "モジュール", "模块", "وحدة"}
_OPENING_WITHIN = 2000
_OPENING_WORDS = 24
_FIRST_PROSE = re.compile(r"\n(?!_)[\w'\"«“][^\n]{0,120}")
# French Wikipedia's banners are indexed as text.
_BANNERS = re.compile(
    r"(?:Cet article est une ébauche .{0,400}? correspondants\. "
    r"|Pour les articles homonymes, voir .{0,200}?\. )+"
)


def identify(path: Path) -> Dump:
    first, _ = next(_documents(path), (_Line(), 0))
    return describe(path, first.wiki or "", first.language or "")


def read(dump: Dump) -> Iterator[tuple[Article | Redirect, int]]:
    site = Site(capitalised=dump.capitalised)
    for page, position in _documents(dump.path):
        if page.namespace != MAIN or page.page_type == "redirect":
            continue
        article = Article(
            wiki=dump.wiki,
            page_id=page.page_id or 0,
            title=page.title or "",
            language=dump.language or page.language or "",
            revision=page.version,
            qid=page.wikibase_item or None,
            text=_text(page),
            links=_links(page.outgoing_link or [], site),
            categories=page.category or [],
            templates=_templates(page.template or []),
            pictures=wikitext.picture_names(page.source_text) if page.source_text else [],
            wikitext=page.source_text,
        )
        for source in page.redirect or ():
            if source.namespace == MAIN:
                yield Redirect(source.title.replace("_", " "), article.title), position
        yield article, position


def _links(targets: list[str], site: Site) -> list[str]:
    return [t.replace("_", " ") for t in targets if ":" not in t or site.locate(t)[0] == MAIN]


def _templates(pages: list[str]) -> list[str]:
    """Their names; the list also holds the Lua modules that they call."""
    parts = (page.partition(":") for page in pages)
    return [name or prefix for prefix, _, name in parts if prefix not in _MODULE]


def _text(page: _Line) -> str:
    """The text, without the notes and banners that come before its opening sentence."""
    text = page.text or page.opening_text or ""
    if page.text and page.opening_text:
        text = _from(page.opening_text, text)
    line = _FIRST_PROSE.search("\n" + (page.source_text or ""))
    if line and "'''" in line[0]:  # the subject in bold marks the opening sentence
        text = _from(wikitext.plain_text(line[0]), text)
    banners = _BANNERS.match(text)
    return text[banners.end() :] if banners else text


def _from(opening: str, text: str) -> str:
    return text[max(0, text.find(opening[:_OPENING_WORDS], 0, _OPENING_WITHIN)) :]


def _documents(path: Path) -> Iterator[tuple[_Line, int]]:
    """Each page's document, with its title and id checked."""
    index, number = None, 0
    for number, (text, whole, position) in enumerate(_lines(path), 1):
        if not text or text.isspace():
            continue
        try:
            line = _decode(text)
            if line.index is None and (index is None or index.kind != "namespace"):
                _complete(line, index)
                yield line, position
            elif line.index and index:
                raise ValueError("the index line before it has no document")
        except (ValueError, RecursionError) as error:
            if not whole and "truncated" in str(error):
                raise IncompleteDump(file=path, place=f"line {number}") from error
            cause = f"not a CirrusSearch record ({error})"
            raise InputError(cause, path, f"line {number}") from error
        index = line.index
    if index:
        raise IncompleteDump(file=path, place=f"line {number}")


def _complete(document: _Line, index: _Index | None) -> None:
    if document.page_id is None and index and str(index.id).isdecimal():
        document.page_id = int(str(index.id))
    if document.page_id is None or not document.title:
        raise ValueError("it has no page id or no title")
    if not (0 <= document.page_id < 2**63 and 0 <= (document.version or 0) < 2**63):
        raise ValueError("its page id or version is out of range")


def _lines(path: Path) -> Iterator[tuple[bytes, bool, int]]:
    """Each line, whether a line break ends it, and the position in the file."""
    start, count, position = bytearray(), 0, 0
    for block, position in blocks(path):
        *lines, rest = block.split(b"\n")
        if lines:
            lines[0] = bytes(start) + lines[0]
            start.clear()
        start += rest
        count += len(lines)
        if len(start) > MAX_RECORD_BYTES:
            raise InputError(TOO_LARGE, path, f"line {count + 1}")
        for line in lines:
            yield line, True, position
    if start:
        yield bytes(start), False, position
