"""Streaming decompression of gzip and bzip2, which are recognised by their first bytes.

`gzip.open` and `bz2.open` will not do for dumps: they lose the data just before a cut, can take a
damaged stream for the end of the file, and read too little at a time to gain from a thread.
"""

import io
import sys
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import takewhile
from typing import IO, cast

import indexed_bzip2
from isal.igzip_lib import DECOMP_GZIP, IgzipDecompressor

Blocks = Generator[tuple[bytes, int], None, None]  # content, and the position reached in the file
_FIRST_READ, _LARGEST_READ = 2**16, 2**22  # the thread waits for the GIL after each read
_BZIP2_READ = 2**20  # more than the 900 kB of a bzip2 block
_UNWRITTEN = b"\xff"  # occurs in no UTF-8 text


def decompressed(raw: IO[bytes]) -> Blocks:
    """The content of a gzip, bzip2 or plain file, which must be buffered.

    If the file is cut off, everything before the cut is given, and then EOFError is raised.
    """
    magic = cast(io.BufferedReader, raw).peek(3)
    if not magic.startswith((b"BZh", b"\x1f\x8b")):
        yield from ((block, raw.tell()) for block in takewhile(bool, map(raw.read, _sizes())))
        return
    content = _bunzip2(raw) if magic.startswith(b"BZh") else _gunzip(raw)
    with closing(content), ThreadPoolExecutor(1) as thread:  # decompresses one block ahead
        ahead = thread.submit(next, content, None)
        while block := ahead.result():
            ahead = thread.submit(next, content, None)
            yield block


def _gunzip(raw: IO[bytes]) -> Blocks:
    stream = IgzipDecompressor(flag=DECOMP_GZIP)
    for size in _sizes():
        if stream.eof:  # another stream may follow, or padding
            if not (data := stream.unused_data.lstrip(b"\0") or raw.read(size // 2).lstrip(b"\0")):
                return
            stream = IgzipDecompressor(flag=DECOMP_GZIP)
        else:
            data = raw.read(size // 2) if stream.needs_input else b""
        starved = stream.needs_input and not data
        if block := stream.decompress(data, size):
            yield block, raw.tell()
        elif starved and not stream.eof:
            raise EOFError("it is cut off")


def _bunzip2(raw: IO[bytes]) -> Blocks:
    """Each read is held back until the next succeeds, since a block's checksum is tested last."""
    held: list[tuple[bytes, int]] = []
    is_cut = False
    try:
        # The parallel decoder would silently skip a stream whose first bytes are damaged.
        with indexed_bzip2.open(raw, parallelization=1) as file:
            while not is_cut:
                buffer = bytearray(_UNWRITTEN) * _BZIP2_READ
                try:
                    size = file.raw.readinto(buffer)
                except (RuntimeError, ValueError) as error:
                    if not str(error).startswith(("End of file", "Truncated")):
                        raise
                    # The error does not say how much was decoded before the cut.
                    size, is_cut = len(buffer.rstrip(_UNWRITTEN)), True
                if not size:
                    break
                yield from held
                held = [(bytes(memoryview(buffer)[:size]), file.tell_compressed() // 8)]
            end = file.tell_compressed() // 8
    except (RuntimeError, ValueError) as error:
        raise OSError("invalid bzip2 data") from error
    yield from held
    if is_cut or end < raw.seek(0, io.SEEK_END):  # the decoder stops at an unknown header
        raise EOFError("it is cut off")


def _sizes() -> Iterator[int]:
    """Read sizes that start small, so that a look at the head of a file is cheap."""
    size = _FIRST_READ
    while True:
        yield size
        size = min(2 * size, _LARGEST_READ)


class BlockReader(io.BufferedIOBase):
    """Blocks as a binary file that only moves forward, for readers such as tarfile."""

    def __init__(self, blocks: Blocks):
        self._blocks, self._block, self._used, self._offset = blocks, b"", 0, 0
        self.position = 0  # in the file that the blocks come from

    def readable(self) -> bool:
        return True

    def at_end(self) -> bool:
        if self._used == len(self._block):
            self._block, self.position = next(self._blocks, (b"", self.position))
            self._used = 0
        return not self._block

    def peek(self, size: int = 1) -> bytes:
        """The next `size` bytes, or what the current block has left of them."""
        return b"" if self.at_end() else self._block[self._used : self._used + size]

    def read1(self, size: int = -1) -> bytes:
        data = self.peek(sys.maxsize if size < 0 else size)
        self._used, self._offset = self._used + len(data), self._offset + len(data)
        return data

    def take(self, size: int = sys.maxsize) -> Blocks:
        """The next `size` bytes, or as many as there are."""
        while size > 0 and (data := self.read1(size)):
            size -= len(data)
            yield data, self.position

    def read(self, size: int | None = -1) -> bytes:
        wanted = sys.maxsize if size is None or size < 0 else size
        return b"".join(data for data, _ in self.take(wanted))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        for _ in self.take(sys.maxsize if whence == io.SEEK_END else offset - self._offset):
            pass
        return self._offset

    def tell(self) -> int:
        return self._offset

    def close(self) -> None:
        self._blocks.close()
        super().close()
