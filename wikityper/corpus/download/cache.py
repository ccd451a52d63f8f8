"""The dump cache: the downloaded dumps of one wiki, a folder for each."""

import re
import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from wikityper.common.files import read_json, write_json
from wikityper.common.progress import note
from wikityper.corpus.download.releases import Release, RemoteFile, releases
from wikityper.corpus.download.server import DownloadError, Server
from wikityper.corpus.download.transfer import current_path, fetch, size_of
from wikityper.corpus.dumps import find_dumps, read_dump
from wikityper.corpus.io.stream import IncompleteDump
from wikityper.corpus.io.tables import normalise_wiki

FIRST_HEAD_BYTES = 2**18  # about one block of bzip2, which is read whole or not at all
_CONTENTS = ".contents.json"
_FOLDER = re.compile(r"\d{8}-[a-z]+")


@dataclass(frozen=True)
class Download:
    date: str
    parts: list[Path]
    page_props: list[Path]


@dataclass(frozen=True)
class DumpCache:
    folder: Path
    wiki: str
    limit: int = 0  # how many articles are wanted; 0 is all

    def newest(self) -> Download | None:
        """The newest dump here that is whole, or whose head is long enough for the limit."""
        for folder in self._folders():
            contents = read_json(folder / _CONTENTS)
            if not contents or not (contents["whole"] or 0 < self.limit <= contents["articles"]):
                continue
            sizes = contents["parts"] | contents["page_props"]
            if all(size_of(current_path(folder / name)) >= size for name, size in sizes.items()):
                parts, page_props = (
                    [current_path(folder / name) for name in contents[kind]]
                    for kind in ("parts", "page_props")
                )
                return Download(folder.name[:8], parts, page_props)
        return None

    def update(self, server: Server) -> bool:
        """Fetch the site's best dump unless the cached one is as new. True if it was fetched."""
        here = self.newest()
        for release in releases(server, self.wiki):
            if here and here.date >= release.date:
                return False
            try:
                self._fetch(server, release)
                return True
            except DownloadError as error:
                if not error.missing:
                    raise
                note(f"The dump of {release.date} is not all there yet: {error}")
        usual = normalise_wiki(self.wiki)
        hint = f"did you mean {usual!r}?"
        if usual == self.wiki:
            hint = "wikis have names such as enwiki, simplewiki and dewikivoyage"
        cause = f"the site has no complete dump of {self.wiki!r} ({hint})"
        raise DownloadError(cause, server.address())

    def _folders(self) -> list[Path]:
        ours = (path for path in self.folder.glob("*") if _FOLDER.fullmatch(path.name))
        return sorted(ours, reverse=True)

    def _fetch(self, server: Server, release: Release) -> None:
        folder = self.folder / f"{release.date}-{release.layout}"
        files = [*release.parts, *release.page_props]
        if self.limit:
            note(f"Downloading the first {self.limit:,} articles of {self.wiki}, {release.date}.")
            fetched = self._fetch_head(server, release.parts, folder)
        else:
            count = f"{len(files)} files" if len(files) > 1 else "1 file"
            note(f"Downloading {self.wiki}, {release.date}: {count}.")
            for file in files:
                fetch(server, file, folder / file.name)
            fetched = files

        def sizes(kind: list[RemoteFile]) -> dict[str, int]:
            return {f.name: size_of(current_path(folder / f.name)) for f in kind if f in fetched}

        whole = all((folder / file.name).exists() for file in files)
        fetched = files if whole else fetched
        contents = {"parts": sizes(release.parts), "page_props": sizes(release.page_props)}
        write_json(folder / _CONTENTS, contents | {"whole": whole, "articles": self.limit})
        for other in self._folders() if whole else ():
            if other != folder and other.name[:8] <= release.date:
                shutil.rmtree(other)

    def _fetch_head(
        self, server: Server, parts: list[RemoteFile], folder: Path
    ) -> list[RemoteFile]:
        """Fetch until enough articles can be read, and return the parts that hold them."""
        wanted = self.limit
        for number, part in enumerate(parts, 1):
            target, head = folder / part.name, FIRST_HEAD_BYTES
            while True:
                fetch(server, part, target, head)
                found = _count_articles(current_path(target), wanted)
                if found >= wanted:
                    return parts[:number]
                if target.exists():
                    break
                # Articles differ in length, so the estimate is trusted only so far.
                growth = min(max(wanted / found, 1.25), 4) if found else 2
                head = int(size_of(current_path(target)) * growth)
            wanted -= found
        return parts


def _count_articles(path: Path, enough: int) -> int:
    count = 0
    with suppress(IncompleteDump), closing(read_dump(find_dumps([path])[0])) as chunks:
        for chunk in chunks:
            count += len(chunk.articles)
            if count >= enough:
                break
    return count
