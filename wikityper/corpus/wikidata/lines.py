"""What the readers of Wikidata's line-by-line files share."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wikityper.common.errors import InputError
from wikityper.common.progress import progress
from wikityper.corpus.dumps.dump import MAX_RECORD_BYTES, Skipped
from wikityper.corpus.dumps.pieces import Piece, line_pieces
from wikityper.corpus.dumps.skipped import SkippedRecords
from wikityper.corpus.io.stream import IncompleteDump, head_of

_CUT_OFF = "the file is cut off; download it again, or take an excerpt of whole lines"


def head(path: Path, size: int = 2**15) -> bytes:
    """At least `size` bytes, if there are that many. A fault is left for the reader to report."""
    with suppress(InputError):
        return head_of(path, size)
    return b""


class Lines:
    """A file in pieces of whole lines, and the count of its good and bad records."""

    def __init__(self, path: Path):
        self.path, self.good = path, 0
        self._skipped = SkippedRecords()

    def __iter__(self) -> Iterator[Piece]:
        with progress(f"read {self.path.name}", self.path.stat().st_size, "B") as bar:
            try:
                for piece in line_pieces(self.path):
                    if piece.oversized:
                        limit = f"the limit of {MAX_RECORD_BYTES // 2**20} MiB"
                        self.skip(f"the line is longer than {limit}", piece, 0)
                    else:
                        yield piece
                    bar.update(piece.position - bar.n)
            except IncompleteDump as error:  # --allow-partial does not apply to these files
                raise self.cut_off(error.place) from error
        if self._skipped.records and not self.good:
            raise self._skipped.records[0]

    def skip(self, cause: str, piece: Piece, lines_down: int) -> None:
        self._skipped.add([Skipped(cause, piece.place(lines_down))], self.path, self.good)

    def unreadable(self, cause: str, piece: Piece, lines_down: int) -> None:
        """Skip a line, unless the file stops in it."""
        if piece.last and self.good and lines_down == piece.data.count(b"\n"):
            raise self.cut_off(piece.place(lines_down))
        self.skip(cause, piece, lines_down)

    def cut_off(self, place: str | None = None) -> InputError:
        return InputError(_CUT_OFF, self.path, place)
