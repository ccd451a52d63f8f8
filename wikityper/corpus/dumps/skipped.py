"""The records of a snapshot that could not be read."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from wikityper.common.errors import InputError
from wikityper.common.progress import note
from wikityper.corpus.dumps.dump import Skipped

ALWAYS_ALLOWED = 10
MAX_SHARE = 0.01
MAX_SKIPPED = 1000
_MAX_DESCRIPTION = 300


class SkippedRecords:
    def __init__(self) -> None:
        self.records: list[InputError] = []
        self._page_ids: set[int | None] = set()

    def add(self, skipped: Sequence[Skipped], file: Path, read: int) -> None:
        """Report them, and raise if there are too many for the `read` good records so far."""
        for cause, place, page_id in skipped:
            self.records.append(InputError(cause[:_MAX_DESCRIPTION], file, place))
            self._page_ids.add(page_id)
            note(f"Skipped {self.records[-1]}")
            count = len(self.records)
            if count > min(MAX_SKIPPED, max(ALWAYS_ALLOWED, MAX_SHARE * (count + read))):
                first = self.records[0]
                cause = f"too many records cannot be read ({count:,} beside {read:,} good ones)"
                raise InputError(f"{cause}. The first: {first.cause}", first.file, first.place)

    def affected(self, stored: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """The stored pages that a skipped record may have held. They must not count as deleted."""
        if None in self._page_ids:
            yield from stored
        elif self._page_ids:
            ids = pa.array(self._page_ids, pa.int64())
            yield from (batch.filter(pc.is_in(batch["page_id"], ids)) for batch in stored)

    def summary(self, wiki: str, is_stored: bool) -> str:
        count = f"{len(self.records):,} record{'s' * (len(self.records) > 1)} of {wiki}"
        if not is_stored:
            return f"Skipped {count}."
        if None in self._page_ids:
            return f"Skipped {count}. It is not clear which pages were hit, so none is deleted."
        return f"Skipped {count}. Those pages stay as they were."
