"""MediaWiki XML dumps, schema 0.3 to 0.11. Each page is parsed alone, so damage stays within it."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, getincrementaldecoder
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import lru_cache, partial
from pathlib import Path

from lxml import etree

from wikityper.common.compression import Blocks
from wikityper.common.errors import InputError
from wikityper.corpus import wikitext
from wikityper.corpus.article import normalise_title
from wikityper.corpus.dumps.dump import Chunk, Dump, Record, Redirect, Skipped, describe, wiki_at
from wikityper.corpus.dumps.pieces import Piece, split
from wikityper.corpus.dumps.workers import parse_all
from wikityper.corpus.io.stream import blocks, head_of
from wikityper.corpus.wikitext.names import MAIN, Site

_REDIRECT_WORDS = (
    "redirect|weiterleitung|redirection|redirección|redirecionamento|rinvia|doorverwijzing|patrz"
    "|omdirigering|перенаправление|перенапр|пренасочване|виж|ανακατευθυνση|تحويل|転送|重定向|넘겨주기"
)
_REDIRECT = re.compile(rf"\s*+#(?:{_REDIRECT_WORDS})[\s:]*+\[\[", re.IGNORECASE)
_FIRST_LINK = re.compile(r"\[\[([^\[\]|]*+)")
_NUMBER = re.compile(r"\s*-?[0-9]{1,18}\s*")
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_PAGE, _PAGE_END, _DUMP_END = re.compile(rb"<page[\s>]"), b"</page>", b"</mediawiki>"
_PAGE_ID = re.compile(rb"<id>([0-9]{1,18})</id>")
_DECLARATION = re.compile(r"\A<\?xml[^>]*>")
_OPTIONS = {"huge_tree": True, "remove_comments": True, "remove_pis": True}


def is_dump(head: bytes) -> bool:
    root = _root_of(head)
    return root is not None and root.tag.rpartition("}")[2] == "mediawiki"


def _root_of(head: bytes) -> etree._Element | None:
    """As much of the root element as the start of a file gives; None if that is not XML."""
    with suppress(etree.XMLSyntaxError):
        return etree.fromstring(head, etree.XMLParser(recover=True, resolve_entities=False))
    return None


def identify(path: Path) -> list[Dump]:
    root = _head(path)
    host = re.search(r"//([^/:]+)", root.findtext("{*}siteinfo/{*}base", ""))
    wiki = root.findtext("{*}siteinfo/{*}dbname") or wiki_at(host[1] if host else "")
    case = root.findtext("{*}siteinfo/{*}case")
    return [describe(path, wiki, root.get(_XML_LANG, ""), case == "first-letter" if case else None)]


def read(dump: Dump) -> Iterator[Chunk]:
    listed = _head(dump.path).iterfind("{*}siteinfo/{*}namespaces/{*}namespace")
    try:
        namespaces = tuple((n.text, _number(n.get("key"))) for n in listed if n.text)
    except ValueError as error:
        raise InputError(str(error), dump.path, "<siteinfo>") from error
    return parse_all(partial(_records, dump, namespaces), _pages(dump.path), dump.path)


def _head(path: Path) -> etree._Element:
    """The root element, with what comes before the first page."""
    with closing(_pieces(path)) as pieces:
        first = next(pieces)
    head = first.data[: _first_page(first)]
    if b"<!DOCTYPE" in head:
        raise InputError("a MediaWiki dump has no DOCTYPE", path)
    try:
        whole = head.partition(_DUMP_END)[0] + _DUMP_END
        return etree.fromstring(whole, etree.XMLParser(**_OPTIONS))
    except etree.XMLSyntaxError as error:
        if first.last and _DUMP_END not in first.data:
            raise first.cut_off(error.lineno - 1) from error
        raise InputError(_damaged(error), path, f"line {error.lineno}") from error


def _first_page(piece: Piece) -> int:
    page = _PAGE.search(piece.data)
    return page.start() if page else piece.data.rfind(_DUMP_END) % (len(piece.data) + 1)


def _pages(path: Path) -> Generator[Piece, None, None]:
    with closing(_pieces(path)) as pieces:
        first = next(pieces)
        start = _first_page(first)
        yield first._replace(data=first.data[start:], line=1 + first.data.count(b"\n", 0, start))
        yield from pieces


def _pieces(path: Path) -> Generator[Piece, None, None]:
    def boundary(pages: bytearray) -> int:
        end = pages.rfind(_PAGE_END)
        return 0 if end < 0 else end + len(_PAGE_END)

    def old_revisions(page: bytearray) -> tuple[int, int]:
        return max(0, page.find(b"<revision>")), max(0, page.rfind(b"<revision>"))

    with closing(_in_utf8(path)) as content:
        yield from split(content, Piece(b"", path, "", 1, 0), _PAGE_END, boundary, old_revisions)


def _in_utf8(path: Path) -> Blocks:
    """Pages are cut apart as UTF-8 bytes, so a dump in another encoding is converted first."""
    head = head_of(path)
    root = _root_of(head)
    declared = "utf-8" if root is None else root.getroottree().docinfo.encoding.lower()
    # lxml reads UTF-16 by its byte-order mark, but reports only what the declaration says.
    encoding = "utf-16" if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else declared
    with closing(blocks(path)) as content:
        if encoding == "utf-8":
            yield from content
            return
        try:
            decode = getincrementaldecoder(encoding)().decode
            for block, position in content:
                yield _DECLARATION.sub("", decode(block)).encode(), position
        except (LookupError, UnicodeError) as error:
            raise InputError(f"the XML cannot be read as {encoding} ({error})", path) from error


@lru_cache(maxsize=1)  # one Site object for all pieces, since `wikitext.locate` caches by it
def _site(namespaces: tuple[tuple[str, int], ...], capitalised: bool) -> Site:
    return Site(dict(namespaces), capitalised)


def _records(dump: Dump, namespaces: tuple[tuple[str, int], ...], piece: Piece) -> Iterator[Record]:
    data, ended, rest = piece.data.partition(_DUMP_END)
    if piece.oversized:
        yield piece.too_large(_PAGE_ID.search(data), data.count(b"\n", 0, _first_page(piece)))
        return
    if _PAGE.search(rest):
        cause = "pages follow the end of the dump; give joined dumps as separate files"
        raise InputError(cause, dump.path, piece.place(data.count(b"\n")))
    if piece.last and not ended:
        raise piece.cut_off(data.count(b"\n"))
    site, parser = _site(namespaces, dump.capitalised), etree.XMLParser(**_OPTIONS)
    starts = [0, *(page.start() for page in _PAGE.finditer(data, 1))]
    counted = lines = 0
    for start, stop in zip(starts, [*starts[1:], len(data)], strict=True):
        try:
            for page in etree.fromstring(b"<mediawiki>%b</mediawiki>" % data[start:stop], parser):
                if page.tag.rpartition("}")[2] == "page" and (record := _record(page, site, dump)):
                    yield record
        except (etree.XMLSyntaxError, ValueError) as error:
            counted, lines = start, lines + data.count(b"\n", counted, start)
            cause = _damaged(error) if isinstance(error, etree.XMLSyntaxError) else str(error)
            yield Skipped(cause, piece.place(lines))


def _damaged(error: etree.XMLSyntaxError) -> str:
    return f"the XML is damaged ({re.sub(r',? line [0-9]+(, column [0-9]+)?', '', error.msg)})"


def _children(element: etree._Element | None) -> dict[str, etree._Element]:
    """The children by tag. The last of a tag wins, which picks a page's latest revision."""
    return {} if element is None else {child.tag.rpartition("}")[2]: child for child in element}


def _text(elements: dict[str, etree._Element], name: str) -> str:
    return (elements[name].text or "") if name in elements else ""


def _record(element: etree._Element, site: Site, dump: Dump) -> Record | None:
    page = _children(element)
    title = normalise_title(_text(page, "title"), capitalise=False)
    if not title:
        raise ValueError("the page has no title")
    stated = _text(page, "ns")
    if (_number(stated) if stated else site.locate(title)[0]) != MAIN:
        return None
    revision = _children(page.get("revision"))
    if "text" in revision and len(revision["text"]):
        raise ValueError("the XML is damaged (the text holds tags that are not escaped)")
    source = _text(revision, "text")
    if "redirect" in page or _REDIRECT.match(source):
        link = _FIRST_LINK.search(source)
        target = ("redirect" in page and page["redirect"].get("title")) or (link[1] if link else "")
        target = normalise_title(wikitext.page_named(target), dump.capitalised)
        return Redirect(title, target) if target else None
    article = wikitext.parse(source, site)
    article.wiki, article.language, article.title = dump.wiki, dump.language, title
    article.page_id = _number(_text(page, "id"))
    if number := _text(revision, "id"):
        article.revision = _number(number)
    return article


def _number(text: str | None) -> int:
    if not text or not _NUMBER.fullmatch(text):
        raise ValueError(f"an id or namespace is missing or not a number: {(text or '')[:40]!r}")
    return int(text)
