"""Sorts articles by page id on disk.

Dumps come in any order. A stable one keeps each run's rows together in the feature store.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from wikityper.common.arrays import by_block
from wikityper.corpus.article import SCHEMA

BYTES_PER_RUN = 32 << 20
ROWS_PER_BLOCK = 64
ROWS_PER_OUTPUT = 4096


class ArticleSorter:
    """Writes sorted runs in small blocks, then gathers each range of ids from the blocks."""

    def __init__(self, path: Path):
        self.path = path
        self._writer = pa.ipc.new_file(
            path, SCHEMA, options=pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        )
        self._run: list[pa.RecordBatch] = []
        self._run_bytes = 0
        self._block_sizes: list[int] = []
        self._page_ids: list[np.ndarray] = []
        self._sizes = [np.empty(0, np.int32)]
        self.count = 0

    def add(self, batch: pa.RecordBatch) -> None:
        self._run.append(batch)
        self._run_bytes += batch.nbytes
        self.count += len(batch)
        if self._run_bytes >= BYTES_PER_RUN:
            self._write_run()

    def _write_run(self) -> None:
        run = pa.Table.from_batches(self._run, SCHEMA).sort_by("page_id")
        for block in run.to_batches(ROWS_PER_BLOCK):
            self._writer.write_batch(block)
            self._block_sizes.append(len(block))
            self._sizes.append(np.full(len(block), block.nbytes // max(1, len(block)), np.int32))
        self._page_ids.append(run["page_id"].to_numpy().copy())
        self._run, self._run_bytes = [], 0

    def finish(self) -> None:
        """Stop adding. Of articles with one page id, the first that was added is kept."""
        self._write_run()
        self._writer.close()
        self._rows = np.unique(np.concatenate(self._page_ids), return_index=True)[1]
        self.count = len(self._rows)

    def tables(self, fields: list[str] | None = None) -> Iterator[pa.Table]:
        """The articles in order of page id, a bounded number of rows and bytes at a time."""
        starts = np.cumsum([0, *self._block_sizes])
        filled = np.cumsum(np.concatenate(self._sizes)[self._rows], dtype=np.int64)
        wanted = [SCHEMA.get_field_index(field) for field in fields or SCHEMA.names]
        options = pa.ipc.IpcReadOptions(included_fields=wanted, use_threads=False)
        with pa.OSFile(str(self.path)) as file:
            reader = pa.ipc.open_file(file, options=options)
            first = 0
            while first < self.count:
                last = int(np.searchsorted(filled, filled[first] + BYTES_PER_RUN, "right"))
                rows = self._rows[first : min(last, first + ROWS_PER_OUTPUT)]
                first += len(rows)
                stored = np.sort(rows)
                parts = [reader.get_batch(n).take(part) for n, part in by_block(stored, starts)]
                yield pa.Table.from_batches(parts).take(np.searchsorted(stored, rows))
