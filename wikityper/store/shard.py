"""One Parquet file of a feature set. It never changes once written."""

import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.store.features import Features
from wikityper.store.folder import Folder

ROWS_PER_GROUP = 1024
NAME = re.compile(r"(?P<written>\d+)-[0-9a-f]{8}\.parquet")


class DamagedShardError(OSError):
    pass


class Shard:
    """Raises FileNotFoundError once it has been removed. `repair` removes it if it is damaged."""

    def __init__(self, folder: Folder, name: str, repair: bool):
        self.name, self._folder, self._repair = name, folder, repair
        self._footer: pq.FileMetaData | None = None

    def index(self) -> tuple[pa.Table, list[int]]:
        """Each row's `key` and `present`, and the size of each row group."""
        with self._reading() as file:
            self._footer = file.metadata
            return _checked(file, range(file.num_row_groups), ["key", "present"])

    def groups(self, numbers: list[int]) -> list[pa.Table]:
        """The `present` and `vector` of row groups. Neighbours are fetched in one request."""
        with self._reading() as file:
            table, sizes = _checked(file, numbers, ["present", "vector"])
        return list(map(table.slice, np.cumsum([0, *sizes[:-1]]).tolist(), sizes))

    @contextmanager
    def _reading(self) -> Iterator[pq.ParquetFile]:
        try:
            with self._folder.open(self.name) as source:
                yield pq.ParquetFile(
                    source, metadata=self._footer, pre_buffer=True, page_checksum_verification=True
                )
        except (pa.ArrowException, OSError) as error:
            # Arrow reports a failing disk or network as it does bad content: tell them apart.
            if _is_intact(self._folder.read(self.name)):
                raise
            if self._repair:
                self._folder.remove(self.name)
            cause = f"{self._folder}/{self.name} was damaged; a run computes its rows again"
            raise DamagedShardError(cause) from error


def rows_of(keys: np.ndarray, features: Features) -> pa.Table:
    return features.to_arrow().add_column(0, "key", pa.array(keys, pa.uint64()))


def write_shard(folder: Folder, tables: Iterable[pa.Table]) -> int:
    """Commit one or more tables as a new shard, and give its size in bytes."""
    tables = iter(tables)
    first, content = next(tables), pa.BufferOutputStream()
    dense = pa.types.is_fixed_size_list(first.schema.field("vector").type)
    with pq.ParquetWriter(
        content,
        first.schema,
        compression="zstd",
        use_dictionary=False,
        # The values were float16, so their low bytes are zeros, which this compresses away.
        use_byte_stream_split=["vector.list.element"] if dense else False,
        write_statistics=False,
        write_page_checksum=True,
    ) as writer:
        for table in chain([first], tables):
            writer.write_table(table, ROWS_PER_GROUP)
    whole = content.getvalue()
    folder.write(f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.parquet", whole)
    return whole.size


def _checked(
    file: pq.ParquetFile, numbers: Iterable[int], columns: list[str]
) -> tuple[pa.Table, list[int]]:
    """Checksums do not cover page headers, whose damage can drop rows silently."""
    table = file.read_row_groups(numbers, columns, use_threads=False)
    sizes = [file.metadata.row_group(number).num_rows for number in numbers]
    if len(table) != sum(sizes) or table.column_names != columns:
        raise pa.ArrowInvalid("rows or columns are missing")
    return table, sizes


def _is_intact(content: pa.Buffer) -> bool:
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        for number in range(file.num_row_groups):
            _checked(file, [number], ["key", "present", "vector"])
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError):
        return False
    return True
