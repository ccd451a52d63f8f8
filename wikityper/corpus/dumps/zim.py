"""Kiwix ZIM archives, with the old path scheme (`A/Title`) or the new."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from libzim.reader import Archive, Entry

from wikityper.common.errors import InputError
from wikityper.common.hashing import hash_of
from wikityper.corpus.article import Article, distinct, normalise_title
from wikityper.corpus.dumps import html_page
from wikityper.corpus.dumps.dump import (
    MAX_RECORD_BYTES,
    TOO_LARGE,
    Chunk,
    Dump,
    Record,
    Redirect,
    Skipped,
    chunks_of,
    describe,
    wiki_at,
)
from wikityper.corpus.media import ARCHIVE_ERRORS, open_archive, resolve

MAGIC = b"ZIM\x04"
_NAME = re.compile(r"([a-z]+)_([a-z]{2,3}(?:-[a-z]+)*)_(.+)")  # project, language, selection
_EDITION = re.compile(r"^kiwix\.|(_(maxi|mini|nopic|novid))?(_\d{4}-\d\d)?\.zim$")
# A redirect to a section is stored as a small page that sends the browser on.
_REFRESH = re.compile(
    rb"""http-equiv="refresh" content="0; ?url='?([^"#]+?)'?[#"]""", re.IGNORECASE
)
_REFRESH_BYTES = 2000


def identify(path: Path) -> list[Dump]:
    archive = open_archive(path)
    try:
        name, language, date = (
            archive.get_metadata(key).decode(errors="replace")
            if key in archive.metadata_keys
            else ""
            for key in ("Name", "Language", "Date")
        )
    except ARCHIVE_ERRORS as error:
        raise InputError(f"the ZIM archive is damaged ({error})", path, "metadata") from error
    name = _EDITION.sub("", name or path.name)
    if parts := _NAME.fullmatch(name):
        project, language, selection = parts.groups()
        # A selection keeps its own name, so that it does not replace the whole wiki.
        if selection == "all":
            name = wiki_at(f"{language}.{project}.org") or name
    day = date.replace("-", "") if re.fullmatch(r"\d{4}-\d\d-\d\d", date) else ""
    return [replace(describe(path, name, language), date=day, archive=True)]


def read(dump: Dump) -> Iterator[Chunk]:
    return chunks_of(_records(dump))


def _records(dump: Dump) -> Iterator[tuple[Record, int]]:
    archive = open_archive(dump.path)
    size, count = archive.filesize, archive.entry_count
    for number in range(count):
        try:
            entry = archive._get_entry_by_id(number)  # private, but the only way to list entries
            record = _record(entry, archive, dump)
        except ARCHIVE_ERRORS as error:
            cause = f"the ZIM archive is damaged ({error})"
            raise InputError(cause, dump.path, f"entry {number}") from error
        if record:
            yield record, size * (number + 1) // count
    # Last, so that the first few articles do not wait for it.
    if archive.has_checksum and not archive.check():
        raise InputError("the ZIM archive is damaged (its checksum is wrong)", dump.path)


def _record(entry: Entry, archive: Archive, dump: Dump) -> Record | None:
    item = entry.get_item()  # follows redirects
    if not item.mimetype.startswith("text/html"):
        return None
    title = normalise_title(entry.title, capitalise=False)
    if entry.is_redirect:
        return Redirect(title, normalise_title(item.title, capitalise=False))
    page_id = hash_of(entry.path) % 2**53  # exact as a JSON number
    if item.size > MAX_RECORD_BYTES:
        return Skipped(TOO_LARGE, entry.path, page_id)
    html = bytes(item.content)
    if len(html) < _REFRESH_BYTES and (refresh := _REFRESH.search(html)):
        target = _title_at(resolve(entry.path, refresh[1].decode()), archive)
        return Redirect(title, target) if target else None
    try:
        page = html_page.parse(html)
    except ValueError as error:
        return Skipped(str(error), entry.path, page_id)
    paths = ((resolve(entry.path, address), words) for address, words in page.links)
    titles = ((_title_at(path, archive), words) for path, words in paths if path != entry.path)
    links = [(target, words) for target, words in titles if target]
    return Article(
        wiki=dump.wiki,
        page_id=page_id,
        title=title,
        language=dump.language,
        text=page.text,
        links=[target for target, _ in links],
        anchors=[words for _, words in links],
        pictures=distinct(filter(None, (resolve(entry.path, src) for src in page.pictures))),
        html=html.decode(errors="replace"),
        path=entry.path,
    )


def _title_at(path: str | None, archive: Archive) -> str | None:
    if not path or not archive.has_entry_by_path(path):
        return None
    item = archive.get_entry_by_path(path).get_item()
    is_page = item.mimetype.startswith("text/html")
    return normalise_title(item.title, capitalise=False) if is_page else None
