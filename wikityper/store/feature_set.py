"""A folder of Parquet shards that maps content keys to vectors."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby

import numpy as np
import pyarrow as pa

from wikityper.common.arrays import by_block
from wikityper.common.hashing import KeyIndex
from wikityper.common.progress import note
from wikityper.store.features import Features
from wikityper.store.folder import Folder
from wikityper.store.shard import DamagedShardError, Shard, rows_of, write_shard

ROWS_PER_SHARD = 8192
SECONDS_PER_SHARD = 20  # so that a crash loses under a minute, counting the chunks in progress
GROUPS_AT_ONCE = 8
CACHED_GROUPS = 16  # so that a pass in corpus order reads each row group once
READERS = 8
LISTINGS = 20  # how often a reader looks again for shards that `gc` keeps replacing


class FeatureSet:
    """Reads the rows that were committed when it was opened, even if `gc` moves them since."""

    def __init__(self, folder: Folder, repair: bool = True):
        self.folder, self._repair = folder, repair
        self._lock = threading.RLock()
        self._open()

    def __len__(self) -> int:
        return len(self._index)

    def holds(self, keys: np.ndarray) -> np.ndarray:
        with self._lock:
            return self._index.find(keys) >= 0

    def present(self, keys: np.ndarray) -> np.ndarray:
        with self._lock:
            rows = self._rows(keys)
            return self._present[rows]

    def features(self, keys: np.ndarray) -> Features:
        """The rows of one or more keys, in their order, reading only the row groups needed."""
        with self._lock:
            for _ in range(LISTINGS):
                rows = self._rows(keys)
                order = np.argsort(rows)
                try:
                    return Features.placed(list(self._parts(rows[order])), order)
                except FileNotFoundError:
                    self._open()
        raise self._unstable_error()

    def shards_of(self, keys: np.ndarray) -> np.ndarray:
        """The position in `shards` of the one that each key is read from."""
        groups = np.searchsorted(self._starts, self._rows(keys), "right") - 1
        return np.array([shard for shard, _ in self._groups], int)[groups]

    def _open(self) -> None:
        indexes = self._indexes()
        self.shards = list(indexes)
        self._groups: list[tuple[int, int]] = []
        self._cache: dict[int, pa.Table] = {}
        sizes, keys, present = [0], [np.empty(0, np.uint64)], [np.empty(0, bool)]
        for position, (table, group_sizes) in enumerate(indexes.values()):
            self._groups += [(position, number) for number in range(len(group_sizes))]
            sizes += group_sizes
            keys.append(table["key"].to_numpy())
            present.append(table["present"].to_numpy())
        self._starts = np.cumsum(sizes)
        self._index = KeyIndex(np.concatenate(keys))
        self._present = np.concatenate(present)

    def _indexes(self) -> dict[Shard, tuple[pa.Table, list[int]]]:
        """Every shard's index. If `gc` replaces one meanwhile, the folder is listed again."""
        read: dict[str, tuple[Shard, tuple[pa.Table, list[int]]]] = {}
        tried: set[str] = set()
        for _ in range(LISTINGS):
            names = [name for name in self.folder.entries() if name.endswith(".parquet")]
            shards = [Shard(self.folder, name, self._repair) for name in names if name not in tried]
            tried.update(names)
            gone = False
            with ThreadPoolExecutor(READERS) as pool:
                for shard, index in [(shard, pool.submit(shard.index)) for shard in shards]:
                    try:
                        read[shard.name] = shard, index.result()
                    except DamagedShardError as error:
                        note(str(error))
                    except FileNotFoundError:
                        gone = True
            if not gone:
                return dict(read[name] for name in names if name in read)
        raise self._unstable_error()

    def _rows(self, keys: np.ndarray) -> np.ndarray:
        if (rows := self._index.find(keys)).min(initial=0) < 0:
            self._open()  # a listing made during a compaction can miss a shard
            rows = self._index.find(keys)
        if missing := int((rows < 0).sum()):
            raise DamagedShardError(f"{self.folder} lacks {missing:,} rows; a run computes them")
        return rows

    def _parts(self, rows: np.ndarray) -> Iterator[Features]:
        """Sorted rows, a row group at a time."""
        blocks = list(by_block(rows, self._starts))
        for start in range(0, len(blocks), GROUPS_AT_ONCE):
            wanted = dict(blocks[start : start + GROUPS_AT_ONCE])
            self._fetch([group for group in wanted if group not in self._cache])
            for group, within in wanted.items():
                table = self._cache[group] = self._cache.pop(group)  # now the latest used
                if (np.diff(within) == 1).all():
                    yield Features.from_arrow(table.slice(within[0], len(within)))
                else:
                    yield Features.from_arrow(table.take(within))
            for group in list(self._cache)[:-CACHED_GROUPS]:
                del self._cache[group]

    def _fetch(self, groups: list[int]) -> None:
        def read(together: list[int]) -> list[pa.Table]:
            shard = self.shards[self._groups[together[0]][0]]
            return shard.groups([self._groups[group][1] for group in together])

        by_shard = [list(same) for _, same in groupby(groups, lambda group: self._groups[group][0])]
        with ThreadPoolExecutor(READERS) as pool:
            tables = pool.map(read, by_shard) if len(by_shard) > 1 else map(read, by_shard)
            self._cache.update(zip(groups, chain.from_iterable(tables), strict=True))

    def _unstable_error(self) -> OSError:
        return OSError(f"the shards of {self.folder} keep changing; try again after `wikityper gc`")


class ShardWriter:
    """Adds rows to a set, committing often enough that a crash loses little."""

    def __init__(self, stored: FeatureSet):
        self._stored = stored
        self._tables: list[pa.Table] = []
        self._committed_at = time.monotonic()

    def add(self, keys: np.ndarray, features: Features) -> None:
        """Add the rows of one or more distinct keys that the set lacks."""
        self._tables.append(rows_of(keys, features))
        full = sum(map(len, self._tables)) >= ROWS_PER_SHARD
        if full or time.monotonic() - self._committed_at >= SECONDS_PER_SHARD:
            self._commit()

    def close(self) -> None:
        self._commit()

    def _commit(self) -> None:
        tables, self._tables = self._tables, []
        if tables:
            write_shard(self._stored.folder, [pa.concat_tables(tables)])
        self._committed_at = time.monotonic()
