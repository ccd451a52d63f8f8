"""Wikimedia Enterprise's HTML dumps: a line of JSON for each page, plain or in a tar archive.

The pages' pictures and style sheets are remote. Only the pictures' names are kept.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

import msgspec

from wikityper.common.errors import InputError
from wikityper.corpus import wikitext
from wikityper.corpus.article import Article, distinct, normalise_title
from wikityper.corpus.dumps import html_page
from wikityper.corpus.dumps.cirrus import template_names
from wikityper.corpus.dumps.dump import Chunk, Dump, Record, Redirect, describe
from wikityper.corpus.dumps.pieces import Piece, line_pieces
from wikityper.corpus.dumps.workers import parse_all
from wikityper.corpus.wikitext.names import MAIN, Site

MAX_ICON_WIDTH = 50


class _Number(msgspec.Struct, gc=False):
    identifier: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0


class _Code(msgspec.Struct, gc=False):
    identifier: str = ""


class _Named(msgspec.Struct, gc=False):
    name: str = ""


class _Body(msgspec.Struct, gc=False):
    html: str | None = None
    wikitext: str | None = None


class _Event(msgspec.Struct, gc=False):
    type: str = ""


class _Origin(msgspec.Struct, gc=False):
    is_part_of: _Code
    in_language: _Code | None = None


class _Record(_Origin, kw_only=True, gc=False):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    identifier: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    namespace: _Number | None = None
    version: _Number | None = None
    main_entity: _Code | None = None
    abstract: str | None = None
    article_body: _Body | None = None
    categories: list[_Named] | None = None
    templates: list[_Named] | None = None
    redirects: list[_Named] | None = None
    event: _Event | None = None


_decode_origin = msgspec.json.Decoder(_Origin).decode
_decode_page = msgspec.json.Decoder(_Record).decode
_ONE_WIKI = re.compile(r"-NS\d+-\d{8}-ENTERPRISE|wik[a-z]+_(namespace_)?\d+[._]")
_OWN_ID = re.compile(rb'\{\s*"name":\s*"(?:[^"\\]++|\\.)*+",\s*"identifier":\s*([0-9]{1,18}),')
_UPLOAD = re.compile(
    r"//upload\.wikimedia\.org/.{1,99}?/[0-9a-f]/[0-9a-f]{2}/([^/?]+)(?:/[^/]*?([0-9]{1,5})px-)?"
)
_SITES = {capitalised: Site(capitalised=capitalised) for capitalised in (False, True)}


def identify(path: Path) -> list[Dump]:
    """A dump for each wiki. Unless the file is named as published, that takes a pass over it."""
    languages: dict[str, str] = {}
    try:
        for wiki, language in _origins(path):
            languages.setdefault(wiki, language)
            if _ONE_WIKI.search(path.name):
                return [describe(path, wiki, language)]
    except InputError:
        if not languages:  # otherwise `read` reports it, after the pages before it
            raise
    dumps = [replace(describe(path, *origin), only_wiki=origin[0]) for origin in languages.items()]
    return dumps or [describe(path)]


def _origins(path: Path) -> Iterator[tuple[str, str]]:
    for piece in line_pieces(path):
        for _, line in piece.lines():
            with suppress(ValueError, RecursionError):
                page = _decode_origin(line)
                yield page.is_part_of.identifier, (page.in_language or _Code()).identifier


def read(dump: Dump) -> Iterator[Chunk]:
    wiki = dump.only_wiki or next(_origins(dump.path), ("", ""))[0]
    return parse_all(partial(_records, dump, wiki), line_pieces(dump.path), dump.path)


def _records(dump: Dump, wiki: str, piece: Piece) -> Iterator[Record]:
    if piece.oversized:
        yield piece.too_large(_OWN_ID.match(piece.data))
        return
    site = _SITES[dump.capitalised]
    for number, line in piece.lines():
        try:
            page = _decode_page(line)
            if page.is_part_of.identifier != wiki:
                if not dump.only_wiki:
                    raise ValueError(f"it is of {page.is_part_of.identifier!r}, not of {wiki}")
            elif _is_article(page):
                article = _article(page, dump, site)
                yield article
                for source in page.redirects or ():
                    if site.locate(source.name)[0] == MAIN:
                        yield Redirect(source.name, article.title)
        except (ValueError, RecursionError) as error:
            yield piece.unreadable(number, error)


def _is_article(page: _Record) -> bool:
    is_deleted = page.event is not None and page.event.type == "delete"
    return not is_deleted and (page.namespace or _Number()).identifier == MAIN


def _article(page: _Record, dump: Dump, site: Site) -> Article:
    body = page.article_body or _Body()
    article = (
        _from_html(body.html, site) if body.html else wikitext.parse(body.wikitext or "", site)
    )
    categories = [category.name.partition(":")[2] for category in page.categories or ()]
    templates = template_names([template.name for template in page.templates or ()])
    return msgspec.structs.replace(
        article,
        wiki=dump.wiki,
        page_id=page.identifier,
        title=normalise_title(page.name, capitalise=False),
        language=dump.language,
        revision=page.version.identifier if page.version else None,
        qid=(page.main_entity or _Code()).identifier or None,
        text=article.text or (page.abstract or "").strip(),
        categories=categories or article.categories,
        templates=templates or article.templates,
        wikitext=body.wikitext,
    )


def _from_html(html: str, site: Site) -> Article:
    page = html_page.parse(html.encode())
    article = Article(text=page.text, html=html)
    for address, words in page.links:
        if address.startswith("./"):  # a link to a missing page adds "?action=edit"
            namespace, title = wikitext.locate(address[2:].partition("?action=")[0], site)
            if namespace == MAIN and title:
                article.links.append(title)
                article.anchors.append(words)
    uploads = filter(None, map(_UPLOAD.search, page.pictures))
    names = (found[1] for found in uploads if not found[2] or int(found[2]) > MAX_ICON_WIDTH)
    article.pictures = distinct(normalise_title(unquote(name)) for name in names)
    return article
