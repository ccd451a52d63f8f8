"""Streaming readers of Wikipedia's dumps and of users' own documents."""

import re
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from wikityper.common.errors import InputError
from wikityper.corpus.dumps import cirrus, documents, enterprise, mediawiki, zim
from wikityper.corpus.dumps.document_files import TEXT_FIELDS
from wikityper.corpus.dumps.documents import DocumentIds
from wikityper.corpus.dumps.dump import Chunk, Dump
from wikityper.corpus.io.archives import is_zip, on_disk
from wikityper.corpus.io.stream import head_of, members

_READERS = {
    "cirrus": cirrus,
    "documents": documents,
    "enterprise": enterprise,
    "mediawiki": mediawiki,
    "zim": zim,
}
_ENTERPRISE_KEY = re.compile(rb'"(article_body|is_part_of)"\s*+:\s*+\{')
_CIRRUS_KEY = re.compile(rb'"namespace"\s*+:\s*+\d|"(outgoing_link|source_text|opening_text)"\s*+:')
_TEXT_KEY = re.compile(rf'"({"|".join(TEXT_FIELDS)})"\s*+:'.encode(), re.IGNORECASE)
_SHINRA_KEY = re.compile(rb'"(ENEs|ENE_id)"\s*+:')
_COMPANION = re.compile(
    r"multistream-index|(md5|sha1|sha256)sums|^dumpstatus\.json$|-rss\.xml$|^_SUCCESS$"
    r"|\.(md5|sha1|sha256)$"
)
_SHARD = re.compile(r"_(?:content|general)-\d{8}-(\d{5})\.json")
_XML_PART = re.compile(r"[a-z](\d{1,3})\.xml-p\d+p(\d+)")


def find_dumps(files: Sequence[Path]) -> list[Dump]:
    """Identify each file by its content, passing over the indexes and checksums beside dumps.

    A zip gives the dumps inside it, and a file of several wikis a dump for each.
    """
    dumps = []
    for file in files:
        if not _COMPANION.search(file.name):
            dumps += _in_zip(file) if is_zip(file) else _identify(file)
    return dumps


def snapshots_of(dumps: Sequence[Dump]) -> list[list[Dump]]:
    """One wiki's dumps by date, newest first. Undated files count as of the day they were saved.

    Documents are all one snapshot, since a later file need not repeat an earlier one.
    """
    groups: dict[str, list[Dump]] = defaultdict(list)
    for dump in dumps:
        groups[dump.date].append(dump)

    def day(dump: Dump) -> str:
        saved = on_disk(dump.path).stat().st_mtime
        return dump.date or f"{datetime.fromtimestamp(saved, UTC):%Y%m%d}"

    newest_first = (sorted(parts, key=day, reverse=True) for parts in groups.values())
    snapshots = sorted(newest_first, key=lambda parts: day(parts[0]), reverse=True)
    own = [dump for parts in snapshots for dump in parts if dump.format == "documents"]
    if not own or len(snapshots) == 1:
        return snapshots
    if len(own) < len(dumps):
        cause = f"these documents and a dump of another date are both {own[0].wiki}"
        raise InputError(f"{cause}, so one would replace the other; name them apart", own[0].path)
    return [own]


def missing_parts(parts: Sequence[Dump], last_page: int = 0) -> str | None:
    """Which part of a dump in several files is missing, as far as the file names tell.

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


def read_dump(dump: Dump, ids: DocumentIds | None = None) -> Generator[Chunk, None, None]:
    """The dump's articles, redirects and unreadable records, in the order of the file.

    The files of one snapshot share `ids`, so that no two of their documents get the same.
    """
    if dump.format == "documents":
        chunks = documents.read(dump, ids or DocumentIds())
    else:
        chunks = _READERS[dump.format].read(dump)
    with closing(chunks):
        yield from (c for c in chunks if len(c.articles) or c.redirects or c.skipped)


def _in_zip(path: Path) -> list[Dump]:
    """The dumps in a zip, without the label files that SHINRA packs beside them."""
    files = [file for file in members(path) if not _SHINRA_KEY.search(head_of(file))]
    if not files:
        raise InputError("the archive holds labels, but no dump", path)
    return [dump for file in files for dump in _identify(file)]


def _identify(path: Path) -> list[Dump]:
    name = _format(head_of(path), path)
    return [replace(dump, format=name) for dump in _READERS[name].identify(path)]


def _is_cirrus(head: bytes) -> bool:
    texts = set(_TEXT_KEY.findall(head))
    if texts and b"text" not in texts:  # documents with a "body", say; CirrusSearch has "text"
        return False
    return bool(
        cirrus.INDEX_LINE.search(head) or (b'"page_id"' in head and _CIRRUS_KEY.search(head))
    )


def _format(head: bytes, path: Path) -> str:
    if not head:
        raise InputError("the file is empty", path)
    if head.startswith(zim.MAGIC):
        return "zim"
    if head.lstrip().startswith(b"{"):
        if _ENTERPRISE_KEY.search(head):
            return "enterprise"
        if _is_cirrus(head):
            return "cirrus"
    elif mediawiki.is_dump(head):
        return "mediawiki"
    return "documents"
