"""A folder of Parquet shards that maps content keys to vectors."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.common.arrays import by_block
from wikityper.common.files import atomic
from wikityper.common.hashing import KeyIndex
from wikityper.common.progress import note
from wikityper.store.features import Features

ROWS_PER_GROUP = 1024
ROWS_PER_SHARD = 8 * ROWS_PER_GROUP
SECONDS_PER_SHARD = 30


class DamagedShardError(OSError):
    pass


class FeatureSet:
    """The rows that were committed when it was opened. Shards never change once written."""

    def __init__(self, folder: Path):
        self.folder = folder
        self._groups: list[tuple[Path, int]] = []
        keys, present = [np.empty(0, np.uint64)], [np.empty(0, bool)]
        for shard in sorted(folder.glob("*.parquet")):
            try:
                with _reading(shard) as file:
                    numbers = range(file.num_row_groups)
                    groups = [file.read_row_group(n, ["key", "present"]) for n in numbers]
            except DamagedShardError as error:
                note(str(error))
                continue
            self._groups += [(shard, number) for number in numbers]
            keys += [group["key"].to_numpy() for group in groups]
            present += [group["present"].to_numpy() for group in groups]
        self._starts = np.cumsum([len(group) for group in keys])
        self._index = KeyIndex(np.concatenate(keys))
        self._present = np.concatenate(present)

    def __len__(self) -> int:
        return len(self._index)

    def holds(self, keys: np.ndarray) -> np.ndarray:
        return self._index.find(keys) >= 0

    def present(self, keys: np.ndarray) -> np.ndarray:
        return self._present[self._rows(keys)]

    def features(self, keys: np.ndarray) -> Features:
        """The rows of one or more keys, in their order, reading only the row groups needed."""
        rows = self._rows(keys)
        order = np.argsort(rows)
        parts = []
        for group, wanted in by_block(rows[order], self._starts):
            shard, number = self._groups[group]
            with _reading(shard) as file:
                table = file.read_row_group(number, ["present", "vector"])
            parts.append(table.take(wanted))
        return Features.from_arrow(pa.concat_tables(parts))[np.argsort(order)]

    def _rows(self, keys: np.ndarray) -> np.ndarray:
        rows = self._index.find(keys)
        if missing := int((rows < 0).sum()):
            raise DamagedShardError(f"{self.folder} lacks {missing:,} rows; a run computes them")
        return rows


class ShardWriter:
    """Adds rows to a set, committing often enough that a crash loses little. No key is repeated."""

    def __init__(self, stored: FeatureSet):
        self._stored = stored
        self._added: list[np.ndarray] = []  # sorted runs, each at least twice the next
        self._tables: list[pa.Table] = []
        self._committed_at = time.monotonic()

    def lacks(self, keys: np.ndarray) -> np.ndarray:
        held = self._stored.holds(keys)
        for run in self._added:
            held |= run[np.searchsorted(run, keys) % len(run)] == keys
        return ~held

    def add(self, keys: np.ndarray, features: Features) -> None:
        """Add the rows of one or more distinct keys that the set lacks."""
        self._tables.append(features.to_arrow().add_column(0, "key", pa.array(keys, pa.uint64())))
        while self._added and len(self._added[-1]) < 2 * len(keys):
            keys = np.concatenate([self._added.pop(), keys])
        self._added.append(np.sort(keys))
        full = sum(map(len, self._tables)) >= ROWS_PER_SHARD
        if full or time.monotonic() - self._committed_at >= SECONDS_PER_SHARD:
            self._commit()

    def close(self) -> None:
        self._commit()

    def _commit(self) -> None:
        tables, self._tables = self._tables, []
        if tables:
            shard = self._stored.folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.parquet"
            table = pa.concat_tables(tables)
            dense = pa.types.is_fixed_size_list(table.schema.field("vector").type)
            with atomic(shard) as draft:
                pq.write_table(
                    table,
                    draft,
                    row_group_size=ROWS_PER_GROUP,
                    compression="zstd",
                    use_dictionary=False,
                    # Split by byte, the unused part of each float32 compresses to nothing.
                    use_byte_stream_split=["vector.list.element"] if dense else False,
                    write_statistics=False,
                    write_page_checksum=True,
                )
        self._committed_at = time.monotonic()


@contextmanager
def _reading(shard: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(shard, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowInvalid, OSError) as error:
        # An errno means that the system could not read the file, not that its content is bad.
        if getattr(error, "errno", None):
            raise
        shard.unlink()
        raise DamagedShardError(f"{shard} was damaged; a run computes its rows again") from error
