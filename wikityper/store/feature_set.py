"""A folder of Parquet shards that maps content keys to vectors."""

import time
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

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
        keys: list[np.ndarray] = [np.empty(0, np.uint64)]
        self._groups: list[tuple[Path, int]] = []
        for shard in sorted(folder.glob("*.parquet")):
            try:
                with _open(shard) as file:
                    groups = range(file.num_row_groups)
                    keys += [file.read_row_group(g, ["key"])["key"].to_numpy() for g in groups]
                self._groups += [(shard, group) for group in groups]
            except (pa.ArrowInvalid, OSError) as error:
                note(str(_discard(shard, error)))
        self._starts = np.cumsum([len(group) for group in keys])
        self._index = KeyIndex(np.concatenate(keys))

    def __len__(self) -> int:
        return len(self._index)

    def holds(self, keys: np.ndarray) -> np.ndarray:
        return self._index.find(keys) >= 0

    def fetch(self, keys: np.ndarray, columns: tuple[str, ...] = ("present", "vector")) -> pa.Table:
        """The rows of one or more keys, in their order, reading only the row groups needed."""
        rows = self._index.find(keys)
        if (rows < 0).any():
            raise KeyError(f"{self.folder} lacks {(rows < 0).sum()} of the rows asked for")
        order = np.argsort(rows)
        rows = rows[order]
        groups, firsts = np.unique(np.searchsorted(self._starts, rows, "right") - 1, True)
        parts = []
        for group, wanted in zip(groups, np.split(rows, firsts[1:]), strict=True):
            shard, number = self._groups[group]
            try:
                with _open(shard) as file:
                    table = file.read_row_group(number, list(columns))
            except (pa.ArrowInvalid, OSError) as error:
                raise _discard(shard, error) from error
            parts.append(table.take(wanted - self._starts[group]))
        return pa.concat_tables(parts).take(np.argsort(order))

    def features(self, keys: np.ndarray) -> Features:
        return Features.from_arrow(self.fetch(keys))


class ShardWriter:
    """Gathers rows and commits them as shards, often enough that a crash loses little."""

    def __init__(self, folder: Path):
        self._folder = folder
        self._tables: list[pa.Table] = []
        self._committed_at = time.monotonic()

    def add(self, keys: np.ndarray, features: Features) -> None:
        self._tables.append(features.to_arrow().add_column(0, "key", pa.array(keys, pa.uint64())))
        full = sum(map(len, self._tables)) >= ROWS_PER_SHARD
        if full or time.monotonic() - self._committed_at >= SECONDS_PER_SHARD:
            self.commit()

    def commit(self) -> None:
        tables, self._tables = self._tables, []
        if tables:
            shard = self._folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.parquet"
            table = pa.concat_tables(tables)
            dense = pa.types.is_fixed_size_list(table.schema.field("vector").type)
            with atomic(shard) as draft:
                pq.write_table(
                    table,
                    draft,
                    row_group_size=ROWS_PER_GROUP,
                    compression="zstd",
                    use_dictionary=False,
                    # Split by byte, the unused half of each float32 compresses to nothing.
                    use_byte_stream_split=["vector.list.element"] if dense else False,
                    write_statistics=False,
                    write_page_checksum=True,
                )
        self._committed_at = time.monotonic()


def _open(shard: Path) -> pq.ParquetFile:
    return pq.ParquetFile(shard, page_checksum_verification=True)


def _discard(shard: Path, error: Exception) -> DamagedShardError:
    # An errno means that the system could not read the file, not that its content is bad.
    if getattr(error, "errno", None):
        raise error
    shard.unlink(missing_ok=True)
    return DamagedShardError(f"{shard} was damaged and is removed; its rows will be computed again")
