"""What the dump readers share: the description of a dump, and the records read from it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from wikityper.common.errors import InputError
from wikityper.corpus.article import Article, to_batch

MAX_RECORD_BYTES = 32 * 2**20  # Wikipedia allows a page 2 MiB of wikitext
TOO_LARGE = f"the page is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB"
_CHUNK_CHARACTERS = 2_000_000
_RECORD_OVERHEAD = 200


@dataclass(frozen=True)
class Dump:
    path: Path  # may be a member of a zip
    wiki: str  # safe as a file name
    language: str  # "" when unknown
    date: str  # YYYYMMDD, or "" when unknown
    capitalised: bool  # titles start with a capital, however a link writes them
    archive: bool  # a ZIM, which holds its own pictures and style sheets
    format: str = ""  # the name of its reader
    only_wiki: str = ""  # in a file of several wikis, the one whose records are read


class Redirect(NamedTuple):
    title: str
    target: str


class Skipped(NamedTuple):
    """A record that cannot be read."""

    cause: str
    place: str
    page_id: int | None = None  # None if it is not known which page was lost


Record = Article | Redirect | Skipped


class Chunk(NamedTuple):
    articles: pa.RecordBatch
    redirects: list[tuple[str, str]]  # title and target
    skipped: list[Skipped]
    bytes_read: int  # the position in the file


def chunk_of(records: Iterable[Record], position: int) -> Chunk:
    kinds: dict[type, list] = {Article: [], Redirect: [], Skipped: []}
    for record in records:
        kinds[type(record)].append(record)
    redirects = list(map(tuple, kinds[Redirect]))  # plain tuples unpickle several times quicker
    return Chunk(to_batch(kinds[Article]), redirects, kinds[Skipped], position)


def chunks_of(records: Iterable[tuple[Record, int]]) -> Iterator[Chunk]:
    """Group records, given with their file positions. An error follows the records before it."""
    held: list[Record] = []
    size = position = 0
    try:
        for record, position in records:
            held.append(record)
            size += _RECORD_OVERHEAD
            if isinstance(record, Article):
                size += len(record.text) + len(record.html or "")
            if size >= _CHUNK_CHARACTERS:
                yield chunk_of(held, position)
                held, size = [], 0
    except InputError:
        yield chunk_of(held, position)
        raise
    yield chunk_of(held, position)


PROJECTS = "wiki(?:books|news|quote|source|versity|voyage)?|wiktionary"
_WIKI_NAME = re.compile(rf"([a-z]{{2,3}}(?:_[a-z]+)*|simple)(?:{PROJECTS})")
_DATE = re.compile(r"(?<![0-9p])20\d\d(?:0[1-9]|1[0-2])[0-3]\d(?!\d)")


def describe(
    path: Path, wiki: str = "", language: str = "", capitalised: bool | None = None
) -> Dump:
    """A dump from what its metadata states; the file's name gives the rest."""
    stated = wiki or re.split(r"[-.]|_(?:content|general)", path.name.lower())[0]
    wiki = re.sub(r"[^a-z0-9_-]+", "_", stated.lower())[:64].strip("_-") or "wiki"
    if named := _WIKI_NAME.fullmatch(wiki):  # surer than xml:lang, which can be wrong
        language = "en" if named[1] == "simple" else named[1].replace("_", "-")
    if capitalised is None:
        capitalised = not wiki.endswith("wiktionary")
    date = _DATE.search(path.name)
    return Dump(path, wiki, language, date[0] if date else "", capitalised, archive=False)


def wiki_at(host: str) -> str:
    """The name of the Wikimedia wiki at a host ("dewiki" for de.wikipedia.org), else ""."""
    address = re.fullmatch(rf"([a-z-]+)\.(wikipedia|{PROJECTS})\.org", host)
    return address[1].replace("-", "_") + address[2].removesuffix("pedia") if address else ""
