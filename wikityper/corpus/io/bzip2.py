"""bzip2 on every core.

A stream is a series of blocks that depend on nothing else. Each starts with a mark, at any bit, and
carries its own checksum, so it can be cut out and decompressed as a stream of its own.
"""

import bz2
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import IO, NamedTuple

from wikityper.common.threads import CORES, in_order

_HEADER = b"BZh9"
_BLOCK_MARK, _END_MARK, _MARK_BITS, _CHECKSUM_BITS = 0x314159265359, 0x177245385090, 48, 32
_READ_BYTES = 2**18
_MAX_SECTION_BYTES = 2**22  # a block holds 900 kB, however badly it packs
_TAIL_BYTES = 64  # takes the end of a stream, a few empty streams, and the next header
_DAMAGED = "invalid bzip2 data"


class _Section(NamedTuple):
    """From one block's mark to the next, in bits within `data`."""

    data: bytes
    start: int
    end: int
    is_last: bool = False

    def bits(self, start: int, end: int) -> int:
        value = int.from_bytes(self.data[start // 8 : -(-end // 8)]) >> (-end % 8)
        return value & ((1 << (end - start)) - 1)

    def joined(self, following: "_Section") -> "_Section":
        kept = self.end // 8
        data = self.data[:kept] + following.data
        return _Section(data, self.start, 8 * kept + following.end, following.is_last)


class _Block(NamedTuple):
    content: bytes
    checksum: int = 0
    stream_checksum: int | None = None  # where a stream ends with this block
    is_cut: bool = False


def decompress(raw: IO[bytes]) -> Iterator[bytes]:
    """The content of each block. Raises OSError for damage and EOFError for a cut."""
    held, combined = None, 0
    pool = ThreadPoolExecutor(CORES)
    with closing(in_order(pool, lambda s: (s, _block(s)), _sections(raw), 2 * CORES)) as results:
        for section, block in results:
            if held:  # about once in 35 TB, data looks like a mark and splits its block
                section = held.joined(section)
                block = _block(section)
            if block is None and (held or section.is_last):
                raise OSError(_DAMAGED)
            held = None if block else section
            if block:
                yield block.content
                if block.is_cut:
                    raise EOFError
                combined = (combined << 1 | combined >> 31) % 2**32 ^ block.checksum
                if block.stream_checksum not in (None, combined):
                    raise OSError(_DAMAGED)
                combined = combined if block.stream_checksum is None else 0


def _sections(raw: IO[bytes]) -> Iterator[_Section]:
    data, start = b"", 8 * len(_HEADER)
    while more := raw.read(_READ_BYTES):
        searched, data = len(data), data + more
        for mark in _marks(data, _BLOCK_MARK, searched - 7):
            if mark > start:
                first = start // 8
                yield _Section(data[first : mark // 8 + 1], start % 8, mark - 8 * first)
                start = mark
        data, start = data[start // 8 :], start % 8
        if len(data) > _MAX_SECTION_BYTES:
            raise OSError(_DAMAGED)
    yield _Section(data, start, 8 * len(data), is_last=True)


def _marks(data: bytes, mark: int, first_byte: int) -> list[int]:
    """The bits at which the mark starts. Its middle five bytes are searched for, at each shift."""
    found, whole = [], _Section(data, 0, 8 * len(data))
    for shift in range(8):
        middle = (mark << (8 - shift)).to_bytes(7)[1:6]
        at = max(0, first_byte)
        while (at := data.find(middle, at + 1)) > 0:
            bit = 8 * (at - 1) + shift
            if bit + _MARK_BITS <= whole.end and whole.bits(bit, bit + _MARK_BITS) == mark:
                found.append(bit)
    return sorted(found)


def _block(section: _Section) -> _Block | None:
    """None if the section is not a block."""
    ends = _marks(section.data, _END_MARK, len(section.data) - _TAIL_BYTES)
    ends = [end for end in ends if end + _MARK_BITS + _CHECKSUM_BITS <= section.end]
    if not ends and section.is_last:
        return _cut_block(section)
    end = ends[0] if ends else section.end
    content, checksum = b"", 0
    if end > section.start:  # a stream may be empty
        if end - section.start < _MARK_BITS + _CHECKSUM_BITS:
            return None
        checksum = _checksum_after(section, section.start)
        stream = (section.bits(section.start, end) << _MARK_BITS | _END_MARK) << _CHECKSUM_BITS
        length = end - section.start + _MARK_BITS + _CHECKSUM_BITS
        try:
            content = bz2.decompress(_HEADER + _padded(stream | checksum, length))
        except (OSError, ValueError):
            return None
    if not ends:
        return _Block(content, checksum)
    is_cut = section.is_last and section.end - ends[-1] >= _MARK_BITS + _CHECKSUM_BITS + 8
    return _Block(content, checksum, _checksum_after(section, end), is_cut)


def _cut_block(section: _Section) -> _Block:
    """The cut may have spared the block itself."""
    bits = section.bits(section.start, section.end) if section.end > section.start else 0
    data, parts = _HEADER + _padded(bits, max(0, section.end - section.start)), []
    stream = bz2.BZ2Decompressor()
    try:
        while part := stream.decompress(data):
            data = b""
            parts.append(part)
    except OSError:
        parts = []
    return _Block(b"".join(parts), is_cut=True)


def _checksum_after(section: _Section, mark: int) -> int:
    return section.bits(mark + _MARK_BITS, mark + _MARK_BITS + _CHECKSUM_BITS)


def _padded(bits: int, length: int) -> bytes:
    return (bits << (-length % 8)).to_bytes(-(-length // 8))
