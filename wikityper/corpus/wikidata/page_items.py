"""Which page is which item, from sitelinks or page_props."""

from collections.abc import Iterator
from pathlib import Path

from wikityper.common.errors import InputError
from wikityper.corpus.article import normalise_title
from wikityper.corpus.wikidata import Format, entities, format_of, ntriples, page_props

Row = tuple[str | None, int | None, str | None, str | None, str | None]  # the fields of a Tie


def has_sitelinks(path: Path) -> bool:
    """Whether a file of triples is a Wikidata dump that can also tie pages to its items."""
    kind = format_of(path)
    return kind == "json" or (kind == "ntriples" and ntriples.has_sitelinks(path))


def read(path: Path, kind: Format) -> Iterator[Row]:
    if kind == "json":
        return _from_entities(path)
    if kind == "sql":
        wiki = page_props.wiki_of(path)
        return ((wiki, page_id, None, qid, None) for page_id, qid in page_props.items(path))
    if not ntriples.has_sitelinks(path):
        cause = "these N-Triples have no sitelinks, as Wikidata's truthy dump has none"
        raise InputError(f"{cause}; give them with --triples, and page_props with --ids", path)
    return ((wiki, None, title, qid, None) for wiki, title, qid in ntriples.sitelinks(path))


def _from_entities(path: Path) -> Iterator[Row]:
    for qid, titles in entities.sitelinks(path):
        same_as = None
        if titles and not qid:  # its pages are still one entity
            other = "enwiki" if "enwiki" in titles else min(titles)
            same_as = f"{other}:{normalise_title(titles[other])}"
        for wiki, title in titles.items():
            yield wiki, None, title, qid, same_as
