"""Id tables: files that give pages their Wikidata ids, or their titles in another wiki."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from wikityper.common.errors import InputError
from wikityper.common.progress import note
from wikityper.corpus.article import normalise_title
from wikityper.corpus.io import tables
from wikityper.corpus.io.tables import Table, has_column, normalise_wiki, parse_page_id, parse_qid
from wikityper.corpus.io.text_files import fault
from wikityper.corpus.wikidata import format_of, page_items
from wikityper.corpus.wikidata.page_items import IdRow

_QID = ("qid", "wikidata_id", "wikidata_qid", "wikidata", "wikibase_item", "item", "entity")


def read_id_rows(path: Path, wikis: Collection[str] = ()) -> Iterator[IdRow]:
    """The rows that give a page a Wikidata id, a language link or both."""
    kind = format_of(path)
    rows = _from_table(path, wikis) if kind == "table" else page_items.read(path, kind)
    if first := next(rows, None):
        yield first
        yield from rows
    elif kind == "table":
        raise InputError("no row gives a page a Wikidata id or a language link", path)
    else:  # the file may have been downloaded, or given for its triples
        note(f"{path} gives no page a Wikidata id.")


def _from_table(path: Path, wikis: Collection[str]) -> Iterator[IdRow]:
    table = Table(
        path,
        lambda cells: (
            tables.names_pages(cells) and (has_column(cells, *_QID) or any(map(_wiki_of, cells)))
        ),
        "a header with page_id or title, and qid or a language link such as en_title",
    )
    wiki, page_id, title = tables.page_columns(table)
    qid = table.column(*_QID)
    # English first, so that all pages of an entity tend to name the same counterpart.
    links = sorted(
        ((other, column) for column, name in enumerate(table.header) if (other := _wiki_of(name))),
        key=lambda link: (link[0] != "enwiki", link[0]),
    )
    for line, row in table:
        same_as = (f"{other}:{normalise_title(row[at])}" for other, at in links if row[at])
        id_ = parse_page_id(row[page_id], path, line)
        try:
            item = parse_qid(row[qid])
        except InputError as error:
            raise fault(error.cause, path, line) from error
        name = tables.wiki_among(row[wiki], wikis)
        found = IdRow(name, id_, row[title] or None, item, next(same_as, None))
        if (found.qid or found.same_as) and (found.title or found.page_id is not None):
            yield found


def _wiki_of(heading: str) -> str | None:
    """The wiki of an `en_title` column. Longer codes need "wiki", to tell ceb from old or raw."""
    link = re.fullmatch(
        rf"([a-z]{{2}}|simple|(?:{tables.LANGUAGE})wiki)[-_ ]?title", heading.lower()
    )
    return normalise_wiki(link[1]) if link else None
