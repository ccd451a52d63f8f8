"""The one record that every dump format is read into."""

import unicodedata
from collections.abc import Iterable, Sequence

import msgspec
import pyarrow as pa


class Article(msgspec.Struct, gc=False):
    """A page in the main namespace. Titles and names have spaces and no namespace prefix."""

    wiki: str = ""
    page_id: int = 0
    title: str = ""
    language: str = ""
    revision: int | None = None
    qid: str | None = None
    text: str = ""  # no markup; starts with the opening sentence
    links: list[str] = []  # titles of articles, in order of appearance; may repeat
    anchors: list[str] = []  # the words of each link, or empty where the dump has none
    categories: list[str] = []
    templates: list[str] = []
    pictures: list[str] = []  # file names, or paths inside a ZIM archive
    wikitext: str | None = None
    html: str | None = None
    path: str | None = None  # the page's own path inside a ZIM archive
    # Filled in at ingest, once the whole wiki has been read:
    link_qids: list[str] = []  # the Wikidata id of each link, "" where unknown
    redirects: list[str] = []  # titles that redirect here
    same_as: str | None = None  # a language link, as "enwiki:Title"


_STRINGS = pa.list_(pa.string())
_TYPES = {
    str: pa.string(),
    str | None: pa.string(),
    int: pa.int64(),
    int | None: pa.int64(),
    list[str]: _STRINGS,
}
SCHEMA = pa.schema((field.name, _TYPES[field.type]) for field in msgspec.structs.fields(Article))


def to_batch(articles: Sequence[Article]) -> pa.RecordBatch:
    columns = [[getattr(article, name) for article in articles] for name in SCHEMA.names]
    return pa.record_batch(columns, schema=SCHEMA)


def from_batch(batch: pa.RecordBatch | pa.Table) -> list[Article]:
    """Articles from any of the columns; the other fields keep their defaults."""
    return msgspec.convert(batch.to_pylist(), list[Article])


def normalise_title(title: str, capitalise: bool = True) -> str:
    """A title as MediaWiki stores it: single spaces and, on most wikis, a capital first."""
    title = unicodedata.normalize("NFC", " ".join(title.replace("_", " ").split()))
    first = title[:1].upper()
    # MediaWiki leaves ß, ligatures and Georgian letters as they are.
    if not capitalise or len(first) != 1 or "\u10d0" <= title[0] <= "\u10ff":
        return title
    return first + title[1:]


def distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
