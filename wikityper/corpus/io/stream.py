"""The content of a user's file in blocks: plain or compressed, by itself or in an archive."""

import tarfile
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, cast

from wikityper.common.compression import BlockReader, Blocks, decompressed
from wikityper.common.errors import InputError
from wikityper.corpus.io import archives
from wikityper.corpus.io.archives import READ_ERRORS, check_expansion, is_data, on_disk

_LARGEST_BLOCK = 2**20
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tar.bz2", ".tgz")


class IncompleteDump(InputError):  # noqa: N818
    """The file is cut off. Every whole page before the cut has been read."""

    def __init__(
        self,
        cause: str = "the dump is incomplete: the file is cut off",
        file: Path | str | None = None,
        place: str | None = None,
    ):
        super().__init__(cause, file, place)


def content_of(path: Path) -> Blocks:
    """The decompressed bytes, without a UTF-8 byte-order mark. Raises `READ_ERRORS`."""
    size = 0
    with _opened(path) as raw, closing(decompressed(raw)) as content:
        stored = on_disk(path).stat().st_size
        for block, position in content:
            size += len(block)
            check_expansion(size, min(position, stored), path)
            first = len(BOM_UTF8) if size == len(block) and block.startswith(BOM_UTF8) else 0
            for start in range(first, len(block), _LARGEST_BLOCK):
                yield block[start : start + _LARGEST_BLOCK], position


def blocks(path: Path) -> Blocks:
    """Like `content_of`, for dumps: a cut raises IncompleteDump, and damage InputError."""
    position = 0
    try:
        with closing(content_of(path)) as content:
            for block, position in content:
                yield block, position
    except EOFError as error:
        raise IncompleteDump(file=path, place=f"byte {on_disk(path).stat().st_size:,}") from error
    except READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
        raise InputError(cause, path, f"after byte {position:,}") from error


def files(path: Path) -> Generator[tuple[str, Blocks], None, None]:
    """The name and content of each data file in a tar archive, else of the file itself ("")."""

    def member(size: int) -> Blocks:
        end = source.tell() + size
        yield from source.take(size)
        if source.tell() < end:
            raise IncompleteDump(file=path)

    with _TarSource(blocks(path)) as source:
        if source.peek(262)[257:] != b"ustar":
            yield "", source.take()
            return
        try:
            with tarfile.open(fileobj=source, mode="r:") as tar:
                while entry := tar.next():
                    if entry.isfile() and is_data(entry.name):
                        yield entry.name, member(entry.size)
        except (tarfile.TarError, ValueError, RecursionError) as error:
            if source.at_end():
                raise IncompleteDump(file=path) from error
            raise InputError(f"the tar archive is damaged ({error})", path) from error
        # tarfile takes a damaged or missing header for the end of the archive.
        if source.at_end():
            raise IncompleteDump(file=path)
        if any(block.strip(b"\0") for block, _ in source.take()):
            raise InputError("the tar archive is damaged", path)


class _TarSource(BlockReader):
    def read(self, size: int | None = -1) -> bytes:
        """tarfile calls this for headers only, and believes any length that they state."""
        if size and size > _LARGEST_BLOCK:
            raise tarfile.ReadError("a header is too long")
        return super().read(size)


def members(path: Path) -> list[Path]:
    """The data files of a zip or tar archive, by name. Any other file is its own only member."""
    if archives.is_zip(path):
        return archives.member_paths(path, archives.names_in_zip(path))
    if not path.name.endswith(_TAR_SUFFIXES):
        return [path]
    try:
        return archives.member_paths(path, [name for name, _ in files(path)])
    except IncompleteDump as error:
        raise InputError("the file cannot be read (the archive is cut off)", path) from error


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """Like `archives.opened`, but also for a member of a tar archive, which cannot seek back."""
    archive = on_disk(path)
    if archive == path or archives.is_zip(archive):
        with archives.opened(path) as file:
            yield file
    else:
        with closing(files(archive)) as inside:
            content = next(c for name, c in inside if archives.member_path(archive, name) == path)
            yield cast(IO[bytes], BlockReader(content))


def head_of(path: Path, size: int = 2**15) -> bytes:
    """Enough of the first file's content to tell its format by."""
    head = b""
    with closing(files(path)) as inside:
        for _, content in inside:
            try:
                for block, _ in content:
                    if len(head := head + block) >= size:
                        break
            except InputError:
                if not head:  # otherwise the reader reports it, after the pages before it
                    raise
            return head
    raise InputError("the archive holds no JSON lines", path)
