"""Fetches one large file, or its head, resuming an earlier download."""

import hashlib
import os
import re
from pathlib import Path

import httpx
from tqdm import tqdm

from wikityper.common.files import read_json, write_json
from wikityper.common.progress import note, progress
from wikityper.corpus.download.releases import RemoteFile
from wikityper.corpus.download.server import DownloadError, Server

_CONTENT_RANGE = re.compile(r"bytes (\d{1,18})-\d+/(\d{1,18})")


def current_path(target: Path) -> Path:
    """Where a file's bytes are. Until it is whole and checked, they are in a hidden folder."""
    return target if target.exists() else target.parent / ".partial" / target.name


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def fetch(server: Server, remote: RemoteFile, target: Path, head: int | None = None) -> None:
    """Bring the file to `target`, or at least its first `head` bytes to `current_path(target)`."""
    if target.exists():
        return
    for last_try in (False, True):
        transfer = _Transfer(server, remote, current_path(target), head)
        transfer.run()
        if not transfer.whole:
            return
        defect = transfer.defect()
        if not defect:
            transfer.move_to(target)
            return
        transfer.discard()
        if last_try:
            raise DownloadError(f"{defect}, twice; try another mirror", server.address(remote.path))
        note(f"{remote.name}: {defect}; fetching it anew.")


class _Transfer:
    def __init__(self, server: Server, remote: RemoteFile, draft: Path, head: int | None):
        self._server, self._remote, self._draft, self._head = server, remote, draft, head
        # The size and date that the site gave for the file that the draft is the start of.
        self._origin_file = draft.with_name(f"{draft.name}.origin")
        self._origin = read_json(self._origin_file) or {}
        self._ended = False

    @property
    def whole(self) -> bool:
        size = self._origin.get("size")
        return self._ended or (size is not None and self._size() >= size > 0)

    def run(self) -> None:
        with progress(f"download {self._remote.name}", unit="B") as bar:
            bar.n = bar.initial = self._size()
            path, stalled = self._remote.path, 0
            while not self.whole and (self._head is None or self._size() < self._head):
                before = self._size()
                try:
                    self._server.get(
                        path, lambda answer: self._receive(answer, bar), self._headers, self._size
                    )
                except DownloadError as error:
                    if error.status != 416 or not before:
                        raise
                    self.discard()  # the site's file has become shorter than the draft
                stalled += self._size() <= before and not self.whole
                if stalled > 2:
                    cause = "the site does not send the part of the file that it is asked for"
                    raise DownloadError(cause, self._server.address(path))

    def defect(self) -> str | None:
        if self._remote.size not in (None, self._size()):
            return f"the file has {self._size():,} bytes, not the published {self._remote.size:,}"
        if self._remote.checksum:
            kind, published = self._remote.checksum
            with self._draft.open("rb") as file:
                if hashlib.file_digest(file, kind).hexdigest() != published.lower():
                    return f"the file does not match its published {kind} checksum"
        with self._draft.open("rb") as file:  # all there is to check where nothing is published
            if self._remote.name.endswith(".bz2") and file.read(3) != b"BZh":
                return "what the site sends is not a bzip2 file"
        return None

    def move_to(self, target: Path) -> None:
        with self._draft.open("r+b") as file:
            os.fsync(file.fileno())
        self._draft.replace(target)
        self._origin_file.unlink()

    def discard(self) -> None:
        self._draft.unlink(missing_ok=True)
        self._origin_file.unlink(missing_ok=True)
        self._origin, self._ended = {}, False

    def _size(self) -> int:
        return size_of(self._draft)

    def _headers(self) -> dict[str, str]:
        end = self._head - 1 if self._head else ""
        span = {"Range": f"bytes={self._size()}-{end}"} if self._size() or self._head else {}
        return {"Accept-Encoding": "identity", **span}

    def _receive(self, response: httpx.Response, bar: tqdm) -> None:
        position, size = _span(response)
        origin = {"size": size, "modified": response.headers.get("Last-Modified")}
        if origin != self._origin:  # never join the halves of two versions of a file
            self.discard()
            write_json(self._origin_file, origin)
            self._origin = origin
        here = self._size()
        if position > here:
            return
        bar.total = min(filter(None, [size, self._head]), default=None)
        with self._draft.open("ab", buffering=2**20) as file:
            for chunk in response.iter_raw():
                # A site that ignores Range sends what is here once more.
                here += file.write(chunk[here - position :])
                position += len(chunk)
                bar.update(here - bar.n)
                if self._remote.size is not None and here > self._remote.size:
                    self._ended = True  # `defect` will report it
                    return
                if self._head and here >= self._head and response.status_code == 200:
                    return
        self._ended = response.status_code == 200


def _span(response: httpx.Response) -> tuple[int, int | None]:
    """Where in the file the answer starts, and the whole file's size if it is given."""
    if response.status_code != 206:
        length = response.headers.get("Content-Length", "")
        return 0, int(length) if length.isdecimal() else None
    span = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
    if not span:
        raise httpx.RemoteProtocolError("its answer has no valid Content-Range")
    return int(span[1]), int(span[2])
