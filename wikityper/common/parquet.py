"""Parquet files in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.common.files import atomic


def row_groups(
    path: Path, columns: Sequence[str] | None = None, chosen: np.ndarray | None = None
) -> Iterator[pa.Table]:
    """All rows or the chosen ones, a group at a time: Arrow's own iterator keeps what it read."""
    end = 0
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for group in range(file.num_row_groups):
            start, end = end, end + file.metadata.row_group(group).num_rows
            if chosen is None or chosen[start:end].all():
                yield file.read_row_group(group, columns)
            elif chosen[start:end].any():
                yield file.read_row_group(group, columns).filter(chosen[start:end])


def write_table(path: Path, table: pa.Table, **options: Any) -> None:
    with atomic(path) as draft:
        pq.write_table(table, draft, **options)


@contextmanager
def table_writer(path: Path, schema: pa.Schema, **options: Any) -> Iterator[pq.ParquetWriter]:
    """For a large file, which is compressed, and appears only if the block ends well."""
    with (
        atomic(path) as draft,
        pq.ParquetWriter(draft, schema, compression="zstd", **options) as writer,
    ):
        yield writer
