"""Head, relation, tail rows, from a table or a Wikidata dump."""

from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from wikityper.common.batches import batched
from wikityper.common.errors import InputError
from wikityper.corpus.io.tables import WIKIDATA_ID, Table, has_column
from wikityper.corpus.io.text_files import fault
from wikityper.corpus.wikidata import entities, format_of, ntriples

BATCH_ROWS = 65_536

_COLUMNS = {
    "head": ("head", "head_id", "subject", "source", "from", "lhs", "item", "node1", "h", "s"),
    "relation": ("relation", "relation_id", "predicate", "property", "rel", "label", "r", "p"),
    "tail": ("tail", "tail_id", "object", "target", "to", "rhs", "value", "node2", "t", "o"),
}


def read_triples(path: Path) -> Iterator[pa.RecordBatch]:
    """Batches with the string columns head, relation and tail."""
    kind = format_of(path)
    if kind == "sql":
        raise InputError("an SQL dump holds no triples; give page_props with --ids", path)
    readers = {"json": _from_json, "ntriples": _from_ntriples, "table": _from_table}
    found = False
    for batch in readers[kind](path):
        found = True
        yield batch
    if not found:
        more = "" if kind == "table" else " between Wikidata items; for sitelinks alone, use --ids"
        raise InputError(f"the file holds no triples{more}", path)


def _from_json(path: Path) -> Iterator[pa.RecordBatch]:
    for batch in batched(entities.triples(path), BATCH_ROWS):
        yield pa.record_batch(list(zip(*batch, strict=True)), names=list(_COLUMNS))


def _from_ntriples(path: Path) -> Iterator[pa.RecordBatch]:
    """A block of the file holds few, and each batch becomes a row group."""
    held: list[pa.RecordBatch] = []
    count = 0
    for batch in ntriples.triples(path):
        held.append(batch)
        count += len(batch)
        if count >= BATCH_ROWS:
            yield pa.concat_batches(held)
            held, count = [], 0
    if held:
        yield pa.concat_batches(held)


def _from_table(path: Path) -> Iterator[pa.RecordBatch]:
    table = Table(
        path,
        lambda cells: all(has_column(cells, *names) for names in _COLUMNS.values()),
        "three columns, or a header with head, relation and tail",
        is_row=lambda cells: len(cells) >= 3 and all(cells[:3]) and not any(cells[3:]),
    )
    has_header = any(table.header)
    positions = [table.column(*names) for names in _COLUMNS.values()] if has_header else [0, 1, 2]
    pick = itemgetter(*positions)
    rows = iter(table)
    while True:
        cells: list[str] = []
        for line, row in islice(rows, BATCH_ROWS):
            triple = pick(row)
            if "" in triple:
                raise fault(f"the row has no {list(_COLUMNS)[triple.index('')]}", path, line)
            cells += triple
        if not cells:
            return
        columns = [_short_ids(pa.array(cells[start::3], pa.string())) for start in range(3)]
        if not has_header and pc.all(pc.match_substring_regex(columns[1], r"^Q\d+$")).as_py():
            cause = "the second column holds entities, not relations"
            raise InputError(f"{cause}; add a header that names head, relation and tail", path)
        yield pa.record_batch(columns, names=list(_COLUMNS))


def _short_ids(names: pa.Array) -> pa.Array:
    """Write Wikidata's items and properties as Q42 and P31; leave other names as they are."""
    if not pc.any(pc.match_substring_regex(names, "^[<hHwWqp]")).as_py():
        return names
    short = pc.struct_field(pc.extract_regex(names, WIKIDATA_ID), "id")
    return pc.coalesce(pc.ascii_upper(short), names)
