"""Cuts a dump between records, so that each piece can be parsed by itself and in any process."""

import io
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wikityper.corpus.dumps.dump import MAX_RECORD_BYTES, TOO_LARGE, Skipped
from wikityper.corpus.io.stream import IncompleteDump, files

_HEAD_BYTES = 2**16


class Piece(NamedTuple):
    data: bytes
    path: Path
    member: str  # within a tar archive
    line: int  # the number of its first line
    position: int  # reached in the file
    oversized: bool = False  # `data` is only the head of one record
    last: bool = False  # `data` is what follows the last whole record

    def place(self, lines_down: int) -> str:
        return f"{self.member}, line {self.line + lines_down}".removeprefix(", ")

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """The lines that are not blank, each with its offset from the piece's first line."""
        return (line for line in enumerate(io.BytesIO(self.data)) if not line[1].isspace())

    def too_large(self, page_id: re.Match[bytes] | None = None, lines_down: int = 0) -> Skipped:
        return Skipped(TOO_LARGE, self.place(lines_down), int(page_id[1]) if page_id else None)

    def cut_off(self, lines_down: int) -> IncompleteDump:
        return IncompleteDump(file=self.path, place=self.place(lines_down))

    def unreadable(self, lines_down: int, error: Exception) -> Skipped:
        """The record for a line of JSON that does not decode. Raises if the file ends in it."""
        if self.last and lines_down == self.data.count(b"\n") and "truncated" in str(error):
            raise self.cut_off(lines_down) from error
        return Skipped(f"the record cannot be read: {error}", self.place(lines_down))


def line_pieces(
    path: Path, boundary: Callable[[bytearray], int] = lambda lines: lines.rfind(b"\n") + 1
) -> Generator[Piece, None, None]:
    with closing(files(path)) as inside:
        for member, content in inside:
            yield from split(content, Piece(b"", path, member, 1, 0), b"\n", boundary)


def split(
    content: Iterable[tuple[bytes, int]],
    origin: Piece,
    end: bytes,
    boundary: Callable[[bytearray], int],
    droppable: Callable[[bytearray], tuple[int, int]] = lambda record: (0, 0),
) -> Iterator[Piece]:
    """Cut blocks into pieces of whole records, each of which closes with the bytes `end`.

    `boundary` finds the last place where the bytes so far may be cut. A record over the size limit
    loses the span that `droppable` gives and, if that is not enough, is marked as oversized.
    """
    held, line, position, skipping = bytearray(), origin.line, 0, False

    def drop(start: int, stop: int) -> None:
        nonlocal line
        line += int(np.count_nonzero(np.frombuffer(held, np.uint8)[start:stop] == ord("\n")))
        del held[start:stop]

    def piece(size: int, **marks: bool) -> Piece:
        data = bytes(memoryview(held)[:size])
        return Piece(data, origin.path, origin.member, line, position, **marks)

    def first_record(searched: int) -> tuple[int, bool]:
        """Its size so far, and whether that is all of it."""
        found = held.find(end, max(0, searched - len(end) + 1))
        return (len(held), False) if found < 0 else (found + len(end), True)

    for block, position in content:  # noqa: B007  # `piece` reads it
        held += block
        size, ended = first_record(len(held) - len(block))
        if size > MAX_RECORD_BYTES:
            start, stop = droppable(held[:size])
            drop(start, stop)
            size -= stop - start
        if size > MAX_RECORD_BYTES:
            yield piece(_HEAD_BYTES, oversized=True)
            skipping = True
        if skipping:
            drop(0, size if ended else max(0, size - len(end) + 1))
            skipping = not ended
        if ended and (size := boundary(held)):
            yield piece(size)
            drop(0, size)
    yield piece(len(held), last=True)
