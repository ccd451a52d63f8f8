"""What a run changed in a wiki's predictions: pages added, removed and retyped."""

from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wikityper.common.hashing import KeyIndex, hashes_of
from wikityper.common.parquet import row_groups, table_writer
from wikityper.pipeline.job import Job

_IDS = pa.list_(pa.string())
SCHEMA = pa.schema(
    [
        ("wiki", pa.string()),
        ("page_id", pa.int64()),
        ("title", pa.string()),
        ("change", pa.string()),
        ("before", _IDS),
        ("after", _IDS),
    ]
)
KINDS = ("added", "removed", "retyped")
Change = tuple[str, list[str], list[str]]  # its kind, and the types before and after


def record_changes(job: Job, wiki: str, new: Path) -> None:
    """Write how `new` differs from the wiki's predictions so far, if there are any and it does."""
    old = job.workspace.predictions / f"{wiki}.parquet"
    if not old.exists():
        return
    sets: dict[int, list[str]] = {}
    (old_ids, old_types), (new_ids, new_types) = _summary(old, sets), _summary(new, sets)
    earlier, later = KeyIndex(old_ids).find(new_ids), KeyIndex(new_ids).find(old_ids)
    changed = (earlier < 0) | (old_types[earlier] != new_types)
    if not changed.any() and (later >= 0).all():
        return

    def added_or_retyped(row: int) -> Change:
        if earlier[row] < 0:
            return "added", [], sets[new_types[row]]
        return "retyped", sets[old_types[earlier[row]]], sets[new_types[row]]

    def removed(row: int) -> Change:
        return "removed", sets[old_types[row]], []

    with table_writer(job.workspace.changes / job.started / f"{wiki}.parquet", SCHEMA) as writer:
        for path, chosen, change in ((new, changed, added_or_retyped), (old, later < 0, removed)):
            rows = iter(np.flatnonzero(chosen).tolist())
            for pages in row_groups(path, ["page_id", "title"], chosen):
                columns = zip(*map(change, islice(rows, len(pages))), strict=True)
                wikis = [wiki] * len(pages)
                writer.write_table(pa.table([wikis, *pages.columns, *columns], schema=SCHEMA))


def count_changes(job: Job) -> dict[str, dict[str, int]]:
    """How many pages this run added, removed and retyped in each wiki."""
    counts = {}
    for file in sorted((job.workspace.changes / job.started).glob("*.parquet")):
        kinds = pq.read_table(file, columns=["change"])["change"]
        counts[file.stem] = {kind: pc.sum(pc.equal(kinds, kind)).as_py() for kind in KINDS}
    return counts


def _summary(path: Path, sets: dict[int, list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Page ids, and a hash of each page's set of types, which is added to `sets` as a key."""
    ids, hashes = [], []
    for table in row_groups(path, ["page_id", "types"]):
        types = table["types"].combine_chunks()
        lists = pa.ListArray.from_arrays(types.offsets, pc.struct_field(types.values, "id"))
        given = list(map(sorted, lists.to_pylist()))
        ids.append(table["page_id"].to_numpy())
        hashes.append(hashes_of(given))
        sets.update(zip(hashes[-1].tolist(), given, strict=True))
    return np.concatenate(ids), np.concatenate(hashes)
