"""Sorts articles by page id on disk, with an external merge sort.

Dumps list pages in any order. In a fixed order, rows that were written to the feature store
together are also read together.
"""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from wikityper.common.arrays import by_block
from wikityper.corpus.article import SCHEMA

BYTES_PER_RUN = 24 << 20
BYTES_PER_BLOCK = 1 << 20
ROWS_PER_OUTPUT = 4096
RUNS_PER_MERGE = 96  # a block of each is held in memory


class _Runs:
    """Sorted runs of articles in a file, in blocks. A row is known by its position in the file."""

    def __init__(self, path: Path):
        self.path = path
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        self._writer = pa.ipc.new_file(path, SCHEMA, options=options)
        self._starts = [0]
        self._row_bytes: list[int] = []  # the mean of each block

    def __len__(self) -> int:
        return self._starts[-1]

    def write(self, articles: pa.Table) -> None:
        rows = max(1, BYTES_PER_BLOCK * len(articles) // max(1, articles.nbytes))
        blocks = list(filter(len, articles.to_batches(rows)))
        self._writer.write_table(pa.Table.from_batches(blocks, SCHEMA))
        for block in blocks:
            self._starts.append(len(self) + len(block))
            self._row_bytes.append(block.nbytes // len(block))

    def close(self) -> None:
        self._writer.close()

    def gather(self, rows: np.ndarray, fields: list[str] | None = None) -> Iterator[pa.Table]:
        """The given rows, in tables of bounded size. Those of one run must be in its order."""
        starts = np.array(self._starts)
        blocks = np.searchsorted(starts, rows, "right") - 1
        filled = np.cumsum(np.array(self._row_bytes, np.int64)[blocks])
        left = np.bincount(blocks)
        wanted = [SCHEMA.get_field_index(field) for field in fields or SCHEMA.names]
        options = pa.ipc.IpcReadOptions(included_fields=wanted, use_threads=False)
        held: dict[int, pa.RecordBatch] = {}
        with pa.OSFile(str(self.path)) as file:
            reader = pa.ipc.open_file(file, options=options)
            first = 0
            while first < len(rows):
                last = int(np.searchsorted(filled, filled[first] + BYTES_PER_RUN // 2, "right"))
                chosen = rows[first : min(last, first + ROWS_PER_OUTPUT)]
                first += len(chosen)
                stored, parts = np.sort(chosen), []
                for number, part in by_block(stored, starts):
                    block = held.pop(number) if number in held else reader.get_batch(number)
                    left[number] -= len(part)
                    if left[number]:
                        held[number] = block
                    is_span = part[-1] - part[0] < len(part)
                    parts.append(block.slice(part[0], len(part)) if is_span else block.take(part))
                table = pa.Table.from_batches(parts)
                yield table if _ascends(chosen) else table.take(np.searchsorted(stored, chosen))


class ArticleSorter:
    """Writes sorted runs, then merges them."""

    def __init__(self, path: Path):
        self.path = path
        self._runs = _Runs(path)
        self._thread = ThreadPoolExecutor(1)  # writes a run while the next is read
        self._writing: Future[None] = self._thread.submit(lambda: None)
        self._run: list[pa.RecordBatch] = []
        self._run_bytes = 0
        self._run_ranks = [np.empty(0, np.int64)]
        self._page_ids: list[np.ndarray] = []
        self._ranks: list[np.ndarray] = []
        self.count = 0

    def add(self, batch: pa.RecordBatch, ranks: np.ndarray | None = None) -> None:
        """Of articles with one page id, that of the highest rank is kept, else the first added."""
        self._run.append(batch)
        self._run_ranks.append(np.zeros(len(batch), np.int64) if ranks is None else ranks)
        self._run_bytes += batch.get_total_buffer_size()
        self.count += len(batch)
        if self._run_bytes >= BYTES_PER_RUN:
            self._write_run()

    def _write_run(self) -> None:
        run = pa.Table.from_batches(self._run, SCHEMA)
        page_ids = run["page_id"].to_numpy()
        order = np.argsort(page_ids, kind="stable")
        self._writing.result()
        self._writing = self._thread.submit(
            lambda: self._runs.write(run if _ascends(order) else run.take(order))
        )
        self._page_ids.append(page_ids[order])
        self._ranks.append(np.concatenate(self._run_ranks)[order])
        self._run, self._run_ranks, self._run_bytes = [], [np.empty(0, np.int64)], 0

    def finish(self) -> None:
        self._write_run()
        self._writing.result()
        self._thread.shutdown()
        self._runs.close()
        page_ids = np.concatenate(self._page_ids)
        order = np.lexsort((-np.concatenate(self._ranks), page_ids))
        self._rows = order[np.unique(page_ids[order], return_index=True)[1]]
        self.count = len(self._rows)
        runs = np.searchsorted(np.cumsum(list(map(len, self._page_ids))), self._rows, "right")
        while runs.max(initial=0) >= RUNS_PER_MERGE and not _ascends(self._rows):
            runs //= RUNS_PER_MERGE
            self._merge(runs)

    def _merge(self, groups: np.ndarray) -> None:
        """Make each group of runs one run."""
        order = np.argsort(groups, kind="stable")
        merged = _Runs(self.path.with_name(f"{self.path.name}.merged"))
        for articles in self._runs.gather(self._rows[order]):
            merged.write(articles)
        merged.close()
        merged.path = merged.path.replace(self.path)
        self._runs, self._rows = merged, np.argsort(order)

    def tables(self, fields: list[str] | None = None) -> Iterator[pa.Table]:
        """The articles in order of page id."""
        return self._runs.gather(self._rows, fields)


def _ascends(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all())
