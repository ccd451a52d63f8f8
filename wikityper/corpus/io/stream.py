"""The content of a compressed or plain file, in blocks.

File objects such as `gzip.open` will not do for dumps: they lose the data just before a cut, take
a damaged stream for the end of the file, and read too little at a time to gain from a thread.
"""

import tarfile
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import IO, cast

from isal.igzip_lib import DECOMP_GZIP, IgzipDecompressor

from wikityper.common.errors import InputError
from wikityper.corpus.dumps.dump import IncompleteDump
from wikityper.corpus.io import bzip2
from wikityper.corpus.io.archives import READ_ERRORS, check_expansion, is_data, on_disk, opened

Blocks = Generator[tuple[bytes, int], None, None]  # with the position reached in the file
_FIRST_BLOCK, _LARGEST_BLOCK = 2**16, 2**20
_LARGEST_READ = 2**22  # a thread waits for the GIL after each


def blocks(path: Path) -> Blocks:
    position = size = 0
    try:
        with opened(path) as raw, closing(_content(raw)) as content:
            stored = on_disk(path).stat().st_size
            for block in content:
                position, size = raw.tell(), size + len(block)
                check_expansion(size, min(position, stored), path)
                first = len(BOM_UTF8) if size == len(block) and block.startswith(BOM_UTF8) else 0
                for start in range(first, len(block), _LARGEST_BLOCK):
                    yield block[start : start + _LARGEST_BLOCK], position
    except EOFError as error:
        raise IncompleteDump(file=path, place=f"byte {stored:,}") from error
    except READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
        raise InputError(cause, path, f"after byte {position:,}") from error


def files(path: Path) -> Generator[tuple[str, Blocks], None, None]:
    """The name and content of each data file in a tar archive, else of the file itself ("")."""
    with closing(blocks(path)) as content:
        source = _Forward(content)
        if source.peek()[257:262] != b"ustar":
            yield "", source.rest()
            return
        try:
            with tarfile.open(fileobj=cast(IO[bytes], source), mode="r:") as tar:
                while entry := tar.next():
                    if entry.isfile() and is_data(entry.name):
                        yield entry.name, source.take(entry.size, path)
        except (tarfile.TarError, ValueError, RecursionError) as error:
            if not source.peek():
                raise IncompleteDump(file=path) from error
            raise InputError(f"the tar archive is damaged ({error})", path) from error
        # tarfile takes a damaged or missing header for the end of the archive.
        if not source.peek():
            raise IncompleteDump(file=path)
        if any(block.strip(b"\0") for block, _ in source.rest()):
            raise InputError("the tar archive is damaged", path)


def head_of(path: Path) -> bytes:
    """Enough of the first file's content to tell its format by."""
    head = b""
    with closing(files(path)) as inside:
        for _, content in inside:
            try:
                for block, _ in content:
                    if len(head := head + block) >= _FIRST_BLOCK // 2:
                        break
            except InputError:
                if not head:  # else reading comes to it, after the pages before it
                    raise
            return head
    raise InputError("the archive holds no JSON lines", path)


class _Forward:
    """Blocks as the file that tarfile reads its headers from, and only ever skips ahead in."""

    def __init__(self, content: Blocks):
        self._content, self._block, self._position, self._offset = content, b"", 0, 0

    def peek(self) -> bytes:
        if not self._block:
            self._block, self._position = next(self._content, (b"", self._position))
        return self._block

    def rest(self) -> Blocks:
        yield self._block, self._position
        self._block = b""
        yield from self._content

    def take(self, size: int, path: Path | None = None) -> Blocks:
        """The next bytes. Given a path, it is a fault if there are too few."""
        while size > 0 and (block := self.peek()[:size]):
            self._block = self._block[len(block) :]
            self._offset, size = self._offset + len(block), size - len(block)
            yield block, self._position
        if size > 0 and path:
            raise IncompleteDump(file=path)

    def read(self, size: int) -> bytes:
        if size > _LARGEST_BLOCK:
            raise tarfile.ReadError("a header is too long")
        return b"".join(block for block, _ in self.take(size))

    def seek(self, offset: int) -> None:
        for _ in self.take(offset - self._offset):
            pass

    def tell(self) -> int:
        return self._offset


def _content(raw: IO[bytes]) -> Generator[bytes, None, None]:
    magic = raw.read(3)
    raw.seek(0)
    if magic == b"BZh":
        yield from bzip2.decompress(raw)
    elif magic.startswith(b"\x1f\x8b"):
        with ThreadPoolExecutor(1) as thread:  # decompresses the next block
            content = _gunzip(raw)
            ahead = thread.submit(next, content, b"")
            while block := ahead.result():
                ahead = thread.submit(next, content, b"")
                yield block
    else:
        yield from takewhile(bool, map(raw.read, _sizes()))


def _gunzip(raw: IO[bytes]) -> Iterator[bytes]:
    stream = IgzipDecompressor(flag=DECOMP_GZIP)
    for size in _sizes():
        if stream.eof:  # a multistream file goes on
            if not (data := stream.unused_data or raw.read(size // 2)):
                return
            stream = IgzipDecompressor(flag=DECOMP_GZIP)
        else:
            data = raw.read(size // 2) if stream.needs_input else b""
        starved = stream.needs_input and not data
        if block := stream.decompress(data, size):
            yield block
        elif starved and not stream.eof:
            raise EOFError


def _sizes() -> Iterator[int]:
    """Block sizes that start small, so that a look at the head of a file is cheap."""
    size = _FIRST_BLOCK
    while True:
        yield size
        size = min(2 * size, _LARGEST_READ)
