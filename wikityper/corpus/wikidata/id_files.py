"""Files that tie pages to Wikidata and to their counterparts in another wiki."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from wikityper.common.errors import InputError
from wikityper.common.progress import note
from wikityper.corpus.article import normalise_title
from wikityper.corpus.io import tables
from wikityper.corpus.io.tables import (
    WIKIDATA_ID,
    Table,
    has_column,
    is_blank,
    normalise_wiki,
    parse_page_id,
)
from wikityper.corpus.io.text_files import fault
from wikityper.corpus.wikidata import format_of, page_items

_QID = ("qid", "wikidata_id", "wikidata_qid", "wikidata", "wikibase_item", "item", "entity")
_wikidata_id = re.compile(WIKIDATA_ID).match


class IdRow(NamedTuple):
    wiki: str | None
    page_id: int | None
    title: str | None  # as written
    qid: str | None
    same_as: str | None  # a language link, as "enwiki:Title"


def read_id_rows(path: Path, wikis: Collection[str] = ()) -> Iterator[IdRow]:
    """The rows that give a page a Wikidata id, a language link or both."""
    kind = format_of(path)
    rows = (
        _from_table(path, wikis)
        if kind == "table"
        else map(IdRow._make, page_items.read(path, kind))
    )
    if first := next(rows, None):
        yield first
        yield from rows
    elif kind == "table":
        raise InputError("no row gives a page a Wikidata id or a language link", path)
    else:  # the file may have been downloaded, or given for its triples
        note(f"{path} ties no page to Wikidata.")


def _from_table(path: Path, wikis: Collection[str]) -> Iterator[IdRow]:
    table = Table(
        path,
        lambda cells: (
            tables.names_pages(cells) and (has_column(cells, *_QID) or any(map(_linked, cells)))
        ),
        "a header with page_id or title, and qid or a language link such as en_title",
    )
    wiki, page_id, title = tables.page_columns(table)
    qid = table.column(*_QID)
    # English first, so that all pages of an entity tend to name the same counterpart.
    links = sorted(
        ((other, column) for column, name in enumerate(table.header) if (other := _linked(name))),
        key=lambda link: (link[0] != "enwiki", link[0]),
    )
    for line, row in table:
        same_as = (f"{other}:{normalise_title(row[at])}" for other, at in links if row[at])
        tie = IdRow(
            tables.wiki_among(row[wiki], wikis),
            parse_page_id(row[page_id], path, line),
            row[title] or None,
            _parse_qid(row[qid], path, line),
            next(same_as, None),
        )
        if (tie.qid or tie.same_as) and (tie.title or tie.page_id is not None):
            yield tie


def _linked(heading: str) -> str | None:
    """The wiki of an `en_title` column. Longer codes need "wiki", to tell ceb from old or raw."""
    link = re.fullmatch(
        rf"([a-z]{{2}}|simple|(?:{tables.LANGUAGE})wiki)[-_ ]?title", heading.lower()
    )
    return normalise_wiki(link[1]) if link else None


def _parse_qid(cell: str, path: Path, line: int) -> str | None:
    if (match := _wikidata_id(cell)) and match[1][0] in "Qq":
        return match[1].upper()
    if is_blank(cell):
        return None
    raise fault(f"{cell[:80]!r} is not a Wikidata id such as Q42", path, line)
