"""Streaming readers of MediaWiki XML dumps, CirrusSearch dumps and Kiwix archives."""

import re
from collections.abc import Generator, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import pyarrow as pa

from wikityper.common.errors import InputError
from wikityper.corpus.article import Article, to_batch
from wikityper.corpus.dumps import cirrus, mediawiki, zim
from wikityper.corpus.dumps.dump import Dump, IncompleteDump, Redirect
from wikityper.corpus.dumps.stream import blocks

__all__ = ["Chunk", "Dump", "IncompleteDump", "find_dumps", "missing_parts", "read_dump"]

CHUNK_CHARACTERS = 4_000_000
_RECORD_OVERHEAD = 200
_COMPANION = re.compile(
    r"multistream-index|(md5|sha1|sha256)sums|^dumpstatus\.json$|-rss\.xml$|^_SUCCESS$"
    r"|\.(md5|sha1|sha256)$"
)
_SHARD = re.compile(r"_(?:content|general)-\d{8}-(\d{5})\.json")
_XML_PART = re.compile(r"[a-z](\d{1,3})\.xml-p\d+p(\d+)")


class Chunk(NamedTuple):
    articles: pa.RecordBatch
    redirects: list[tuple[str, str]]  # title and target
    bytes_read: int  # the position in the file on disk


def find_dumps(files: Sequence[Path]) -> list[Dump]:
    """Identify each file by its content, passing over the indexes and checksums beside dumps."""
    return [_reader(file).identify(file) for file in files if not _COMPANION.search(file.name)]


def missing_parts(parts: Sequence[Dump], last_page: int = 0) -> str | None:
    """Why the files of one wiki and date are not the whole snapshot, as far as that shows.

    `last_page` is the highest page id of an earlier snapshot.
    """
    numbered = [match for part in parts if (match := _XML_PART.search(part.path.name))]
    numbers = {int(match[1]) for match in numbered}
    if gaps := set(range(1, max(numbers, default=0))) - numbers:
        return f"part {min(gaps)} is missing"
    if (end := max((int(match[2]) for match in numbered), default=last_page)) < last_page:
        return f"the parts end at page {end}, but the wiki already has page {last_page}"
    shards = {int(shard[1]) for part in parts if (shard := _SHARD.search(part.path.name))}
    if gaps := set(range(max(shards, default=0))) - shards:
        return f"shard {min(gaps):05} is missing"
    for folder in sorted({part.path.parent for part in parts}):
        if folder.name.startswith("index_name=") and not (folder / "_SUCCESS").exists():
            return f"the folder {folder.name} has no _SUCCESS marker"
    return None


def read_dump(dump: Dump) -> Generator[Chunk, None, None]:
    """The dump's articles and redirects, in the order of the file."""
    articles: list[Article] = []
    redirects: list[tuple[str, str]] = []
    size = 0
    cut = None
    try:
        for record, position in _reader(dump.path).read(dump):
            size += _RECORD_OVERHEAD
            if isinstance(record, Redirect):
                redirects.append(record)
            else:
                articles.append(record)
                size += len(record.text) + len(record.wikitext or record.html or "")
            if size >= CHUNK_CHARACTERS:
                yield Chunk(to_batch(articles), redirects, position)
                articles, redirects, size = [], [], 0
    except IncompleteDump as error:
        cut = error
    if size:
        yield Chunk(to_batch(articles), redirects, dump.path.stat().st_size)
    if cut:
        raise cut


def _reader(path: Path) -> ModuleType:
    head, _ = next(blocks(path), (b"", 0))
    if not head:
        raise InputError("the file is empty", path)
    if head.startswith(zim.MAGIC):
        return zim
    if head.lstrip().startswith(b"{") and re.search(rb'"(index|title)"\s*:', head):
        return cirrus
    if b"<mediawiki" in head[:4096].replace(b"\0", b""):  # UTF-16 pads the letters with zeros
        return mediawiki
    raise InputError("not a MediaWiki XML dump, a CirrusSearch dump or a ZIM archive", path)
