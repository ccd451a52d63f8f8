"""Rewrites a feature set as few shards of just the rows in use."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from wikityper.common.progress import note
from wikityper.store.feature_set import FeatureSet
from wikityper.store.folder import Folder
from wikityper.store.shard import DamagedShardError, rows_of, write_shard

ROWS_PER_SHARD = 32_768
ROWS_PER_READ = 4096


@dataclass(frozen=True)
class Size:
    rows: int = 0
    shards: int = 0
    bytes: int = 0


def compact(
    folder: Folder, needs: Iterable[np.ndarray], dry_run: bool, check: Callable[[], None]
) -> tuple[Size, Size]:
    """Keep the rows of these lists of keys, in their order, and give the size before and after.

    A shard is removed only once its rows are in new ones, so a kill at worst duplicates rows.
    `check` is called before each removal. A dry run estimates the bytes.
    """
    stored = FeatureSet(folder, repair=not dry_run)
    kept = np.empty(0, np.uint64)
    for keys in needs:
        kept = np.concatenate([kept, keys[stored.holds(keys)]])
        kept = kept[np.sort(np.unique(kept, return_index=True)[1])]
    before = _size(stored)
    shards = math.ceil(len(kept) / ROWS_PER_SHARD)
    if len(kept) == before.rows and before.shards <= shards:
        return before, before
    if dry_run:
        return before, Size(len(kept), shards, before.bytes * len(kept) // max(1, before.rows))
    while True:
        try:
            return before, _rewrite(stored, kept, check)
        except DamagedShardError as error:
            note(str(error))
            stored = FeatureSet(folder)
            kept = kept[stored.holds(kept)]


def _rewrite(stored: FeatureSet, kept: np.ndarray, check: Callable[[], None]) -> Size:
    old = [shard.name for shard in stored.shards]
    last_use = np.zeros(len(old), int)
    np.maximum.at(last_use, stored.shards_of(kept), np.arange(len(kept)) // ROWS_PER_SHARD)
    shards, size = math.ceil(len(kept) / ROWS_PER_SHARD), 0
    for step in range(max(1, shards)):
        if len(keys := kept[step * ROWS_PER_SHARD : (step + 1) * ROWS_PER_SHARD]):
            parts = np.split(keys, range(ROWS_PER_READ, len(keys), ROWS_PER_READ))
            size += write_shard(stored.folder, (rows_of(p, stored.features(p)) for p in parts))
        for position in np.flatnonzero(last_use == step):  # early, as the disk may be nearly full
            check()
            stored.folder.remove(old[position])
    return Size(len(kept), shards, size)


def _size(stored: FeatureSet) -> Size:
    names = {shard.name for shard in stored.shards}
    size = sum(info.size for name, info in stored.folder.entries().items() if name in names)
    return Size(len(stored), len(stored.shards), size)
