"""The content of a compressed or plain file, in blocks.

File objects such as `bz2.open` will not do for dumps: they lose the data just before a cut, take
a damaged stream for the end of the file, and read too little at a time to gain from a thread.
"""

from bz2 import BZ2Decompressor
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

from isal.igzip_lib import DECOMP_GZIP, IgzipDecompressor, IsalError

from wikityper.common.errors import InputError
from wikityper.corpus.dumps.dump import IncompleteDump

MAX_RECORD_BYTES = 32 * 2**20  # Wikipedia allows a page 2 MiB of wikitext
TOO_LARGE = f"the page is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB"
_FIRST_BLOCK, _LARGEST_BLOCK = 2**16, 2**22
_DECOMPRESSORS: dict[bytes, Callable[[], BZ2Decompressor | IgzipDecompressor]] = {
    b"BZ": BZ2Decompressor,
    b"\x1f\x8b": partial(IgzipDecompressor, flag=DECOMP_GZIP),
}


def blocks(path: Path) -> Iterator[tuple[bytes, int]]:
    """Each block, with the position reached on disk. A second thread decompresses the next."""
    position = 0
    try:
        with path.open("rb") as raw, ThreadPoolExecutor(1) as thread:
            content = _content(raw)
            ahead = thread.submit(next, content, b"")
            while block := ahead.result():
                position = raw.tell()
                ahead = thread.submit(next, content, b"")
                yield block, position
    except EOFError as error:
        raise IncompleteDump(file=path, place=f"byte {path.stat().st_size:,}") from error
    except (OSError, IsalError) as error:  # type: ignore[misc]  # isal's stubs mistype its error
        cause = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
        raise InputError(cause, path, f"after byte {position:,}") from error


def _content(raw: IO[bytes]) -> Iterator[bytes]:
    decompressor = _DECOMPRESSORS.get(raw.read(2))
    raw.seek(0)
    if decompressor is None:
        yield from map(raw.read, _sizes())
        return
    stream = decompressor()
    for size in _sizes():
        if stream.eof:  # a multistream file goes on
            if not (data := stream.unused_data or raw.read(size // 4)):
                return
            stream = decompressor()
        else:
            data = raw.read(size // 4) if stream.needs_input else b""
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
        size = min(2 * size, _LARGEST_BLOCK)
