"""The Wikidata id of each page, from Wikidata's sitelinks or a wiki's page_props table."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wikityper.common.errors import InputError
from wikityper.corpus.article import normalise_title
from wikityper.corpus.wikidata import Format, entities, format_of, ntriples, page_props


class IdRow(NamedTuple):
    wiki: str | None
    page_id: int | None
    title: str | None  # as written
    qid: str | None
    same_as: str | None  # a language link, as "enwiki:Title"


def has_sitelinks(path: Path) -> bool:
    """Whether a file of triples is a Wikidata dump that can also serve as an id table."""
    kind = format_of(path)
    return kind == "json" or (kind == "ntriples" and ntriples.has_sitelinks(path))


def read(path: Path, kind: Format) -> Iterator[IdRow]:
    if kind == "json":
        return _from_entities(path)
    if kind == "sql":
        wiki = page_props.wiki_of(path)
        return (IdRow(wiki, page_id, None, qid, None) for page_id, qid in page_props.items(path))
    if not ntriples.has_sitelinks(path):
        cause = "these N-Triples have no sitelinks, as Wikidata's truthy dump has none"
        raise InputError(f"{cause}; give them with --triples, and page_props with --ids", path)
    return (IdRow(wiki, None, title, qid, None) for wiki, title, qid in ntriples.sitelinks(path))


def _from_entities(path: Path) -> Iterator[IdRow]:
    for qid, titles in entities.sitelinks(path):
        same_as = None
        if titles and not qid:  # a filtered dump: a language link still joins its pages
            other = "enwiki" if "enwiki" in titles else min(titles)
            same_as = f"{other}:{normalise_title(titles[other])}"
        for wiki, title in titles.items():
            yield IdRow(wiki, None, title, qid, same_as)
