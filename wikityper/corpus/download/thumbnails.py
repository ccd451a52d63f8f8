"""Small copies of the pictures that articles name, fetched once each."""

import hashlib
import re
from pathlib import Path
from time import monotonic, sleep

from wikityper.common.files import write_bytes
from wikityper.common.progress import note
from wikityper.corpus.article import normalise_title
from wikityper.corpus.download.server import DownloadError, Server
from wikityper.corpus.dumps.dump import PROJECTS
from wikityper.corpus.io.tables import LANGUAGE

WIDTH = 330  # Wikimedia serves only some widths; this is the first that fills a 299-pixel input
MAX_BYTES = 4 * 2**20
BYTES_PER_SECOND = 25_000_000 // 8  # the limit in Wikimedia's robot policy
MAX_NAME_BYTES = 240  # MediaWiki's own limit
_SHORTENED_ABOVE = 160  # bytes of a name, above which a thumbnail is just called "thumbnail"
_FORMS = {
    **dict.fromkeys(("jpg", "jpeg", "png", "gif"), "{width}px-{name}"),
    **dict.fromkeys(("svg", "webp"), "{width}px-{name}.png"),
    **dict.fromkeys(("tif", "tiff"), "lossy-page1-{width}px-{name}.jpg"),
}
# What MediaWiki forbids in a name, and the starts that make `Media` pass a file over.
_INVALID = re.compile(r"[\x00-\x1f\x7f/\\:#<>\[\]|{}]|^\.|^~\$")
_WIKI = re.compile(rf"({LANGUAGE})({PROJECTS})")
_TOO_SMALL = 400  # the answer when the original is narrower than the thumbnail
_ABSENT = {404, 410}
_FAILED = 500  # it cannot be drawn, for now or for good; outages are 502 to 504
_NO_PICTURE = {_TOO_SMALL, *_ABSENT, 413, _FAILED}


class Thumbnails:
    """Pictures go into `folder` under the names that articles use, which is where `Media` looks.

    The names of those that the site lacks are listed beside the folder.
    """

    def __init__(self, server: Server, folder: Path, per_second: float):
        self._server, self._folder, self._gap = server, folder, 1 / per_second
        self._list = folder.with_name(f"{folder.name}-missing.tsv")
        listed = self._list.read_bytes() if self._list.exists() else b""
        self._missing = set(listed.split(b"\n"))
        self._next_request = 0.0
        self.new = 0

    def get(self, wiki: str, name: str) -> bytes | None:
        name = normalise_title(name)
        too_long = len(name.encode()) > MAX_NAME_BYTES
        if _INVALID.search(name) or too_long or _kind(name) not in _FORMS:
            return None
        file, entry = self._folder / name, f"{wiki}\t{name}".encode()
        if file.exists():
            return file.read_bytes()
        if entry in self._missing:
            return None
        for repository in _repositories(wiki):
            content, status = self._from(repository, name.replace(" ", "_"))
            if status not in _ABSENT:  # the next repository's file of this name is another picture
                break
        if content:
            # Written beside the folder: `Media` refuses one that holds nothing but a draft.
            write_bytes(draft := self._folder.with_name(".thumbnail"), content)
            self._folder.mkdir(exist_ok=True)
            draft.replace(file)
            self.new += 1
        elif status == _FAILED:
            self._missing.add(entry)
            note(f"The site fails to draw {name!r}. The next run asks again.")
        else:
            self._missing.add(entry)
            self._list.parent.mkdir(parents=True, exist_ok=True)
            with self._list.open("ab") as missing:
                missing.write(entry + b"\n")
        return content

    def _from(self, repository: str, name: str) -> tuple[bytes | None, int | None]:
        digits = hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()
        place = f"{digits[0]}/{digits[:2]}/{name}"
        short = name if len(name.encode()) <= _SHORTENED_ABOVE else f"thumbnail.{_kind(name)}"
        thumbnail = _FORMS[_kind(name)].format(width=WIDTH, name=short)
        content, status = self._request(f"{repository}/thumb/{place}/{thumbnail}")
        if status == _TOO_SMALL and _kind(name) != "svg":
            return self._request(f"{repository}/{place}")
        return content, status

    def _request(self, path: str) -> tuple[bytes | None, int | None]:
        sleep(max(0, self._next_request - monotonic()))
        content, status = None, None
        try:
            content = self._server.read(path, MAX_BYTES)
        except DownloadError as error:
            if error.status not in _NO_PICTURE:
                raise
            status = error.status
        size = MAX_BYTES if status == 413 else len(content or b"")
        self._next_request = monotonic() + max(self._gap, size / BYTES_PER_SECOND)
        if content and content.lstrip().startswith(b"<"):  # such as a network's sign-in page
            raise DownloadError("the site sends a page, not a picture", self._server.address(path))
        return content, status


def _kind(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def _repositories(wiki: str) -> list[str]:
    """As in MediaWiki, the wiki's own uploads hide those of Commons."""
    named = _WIKI.fullmatch(wiki)
    if not named:
        return ["wikipedia/commons"]
    project = "wikipedia" if named[2] == "wiki" else named[2]
    return [f"{project}/{named[1].replace('_', '-')}", "wikipedia/commons"]
