"""Finds a wiki's complete dumps in the layouts of dumps.wikimedia.org."""

import heapq
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from urllib.parse import unquote

import msgspec

from wikityper.corpus.download.server import DownloadError, Server

CIRRUS = "other/cirrus_search_index"
EXPORTS = "other/mediawiki_content_current"
MAX_DATES = 12  # more than Wikimedia keeps
MAX_LISTING_BYTES = 16 * 2**20
_LINK = re.compile(r"""href\s*=\s*["']([^"'<>]*)""", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")


@dataclass(frozen=True)
class RemoteFile:
    path: str  # on the site
    name: str  # the plain file name that it gets in the cache
    size: int | None = None
    checksum: tuple[str, str] | None = None  # hashlib's name for it, and its hex digits


@dataclass(frozen=True)
class Release:
    date: str  # YYYYMMDD
    layout: str
    parts: list[RemoteFile]
    page_props: list[RemoteFile]


class _File(msgspec.Struct):
    size: int | None = None
    sha1: str | None = None
    md5: str | None = None


class _Step(msgspec.Struct):
    status: str = ""
    files: dict[str, _File] = {}


class _Steps(msgspec.Struct):
    articlesdump: _Step = msgspec.field(default_factory=_Step)
    pagepropstable: _Step = msgspec.field(default_factory=_Step)


class _Status(msgspec.Struct):
    jobs: _Steps


def releases(server: Server, wiki: str) -> Iterator[Release]:
    """Best first: CirrusSearch dumps from the newest on, then XML dumps from the newest on."""
    yield from _cirrus(server, wiki)
    xml = (run for run in _runs(server, wiki) if run.parts), _xml_exports(server, wiki)
    for release in heapq.merge(*xml, key=lambda release: release.date, reverse=True):
        yield replace(release, page_props=release.page_props or _page_props(server, wiki))


def _cirrus(server: Server, wiki: str) -> Iterator[Release]:
    for date in _dates(server, CIRRUS):
        folder = f"{CIRRUS}/{date}/index_name={wiki}_content"
        if _text(server, f"{folder}/_SUCCESS") is None:
            continue
        shards = {name for name in _listing(server, folder) if name.endswith(".json.bz2")}
        names = [f"{wiki}_content-{date}-{number:05}.json.bz2" for number in range(len(shards))]
        if names and set(names) == shards:  # a mirror may copy the marker before the shards
            yield Release(date, "cirrus", [_remote(server, folder, name) for name in names], [])


def _page_props(server: Server, wiki: str) -> list[RemoteFile]:
    """The newest table will do for any dump, since a page keeps its id."""
    return next((run.page_props for run in _runs(server, wiki) if run.page_props), [])


def _runs(server: Server, wiki: str) -> Iterator[Release]:
    """Each XML dump run, with its articles and page_props where those steps are done."""
    for date in _dates(server, wiki):
        folder = f"{wiki}/{date}"
        try:
            text = _text(server, f"{folder}/dumpstatus.json")
            steps = msgspec.json.decode(text or "", type=_Status).jobs
        except (msgspec.DecodeError, RecursionError):
            continue  # the run has not written it yet
        parts = _files(server, folder, steps.articlesdump)
        yield Release(date, "xml", parts, _files(server, folder, steps.pagepropstable))


def _files(server: Server, folder: str, step: _Step) -> list[RemoteFile]:
    def checksum(file: _File) -> tuple[str, str] | None:
        return ("sha1", file.sha1) if file.sha1 else ("md5", file.md5) if file.md5 else None

    return _in_page_order(
        replace(_remote(server, folder, name), size=file.size, checksum=checksum(file))
        for name, file in (step.files if step.status == "done" else {}).items()
    )


def _xml_exports(server: Server, wiki: str) -> Iterator[Release]:
    """Content File Exports, which succeed the XML dump runs. SHA256SUMS marks one as done."""
    for day in _dates(server, f"{EXPORTS}/{wiki}", r"\d{4}-\d\d-\d\d"):
        folder, date = f"{EXPORTS}/{wiki}/{day}/xml/bzip2", day.replace("-", "")
        sums = _text(server, f"{folder}/SHA256SUMS") or ""
        parts = _in_page_order(
            replace(
                _remote(server, folder, name),
                name=name.replace(day, date),  # the readers take a dump's date from its name
                checksum=("sha256", digits),
            )
            for digits, name in re.findall(r"([0-9a-f]{64})[ *]+(?:\./)?(\S+\.bz2)", sums)
        )
        if parts:
            yield Release(date, "export", parts, [])


def _in_page_order(files: Iterable[RemoteFile]) -> list[RemoteFile]:
    return sorted(files, key=lambda file: list(map(int, re.findall(r"\d+", file.name))))


def _remote(server: Server, folder: str, name: str) -> RemoteFile:
    if not _PLAIN_NAME.fullmatch(name):
        cause = f"the site lists {name[:80]!r}, which is not a plain file name"
        raise DownloadError(cause, server.address(folder))
    return RemoteFile(f"{folder}/{name}", name)


def _dates(server: Server, folder: str, form: str = r"\d{8}") -> list[str]:
    dates = (name for name in _listing(server, folder) if re.fullmatch(form, name, re.ASCII))
    return sorted(dates, reverse=True)[:MAX_DATES]


def _listing(server: Server, folder: str) -> set[str]:
    """The last part of every link on a folder's page."""
    links = _LINK.findall(_text(server, f"{folder}/") or "")
    return {unquote(link).rstrip("/").rpartition("/")[2] for link in links}


def _text(server: Server, path: str) -> str | None:
    try:
        return server.read(path, MAX_LISTING_BYTES).decode(errors="replace")
    except DownloadError as error:
        if error.missing:
            return None
        raise
