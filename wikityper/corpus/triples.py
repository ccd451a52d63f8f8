"""Tables of head, relation, tail rows."""

from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from wikityper.common.errors import InputError
from wikityper.corpus.id_files import WIKIDATA_ID
from wikityper.corpus.tables import Table, has_column
from wikityper.corpus.text_files import fault

BATCH_ROWS = 65_536

_COLUMNS = {
    "head": ("head", "head_id", "subject", "source", "from", "lhs", "item", "node1", "h", "s"),
    "relation": ("relation", "relation_id", "predicate", "property", "rel", "label", "r", "p"),
    "tail": ("tail", "tail_id", "object", "target", "to", "rhs", "value", "node2", "t", "o"),
}


def read_triples(path: Path) -> Iterator[pa.RecordBatch]:
    """Batches with the string columns head, relation and tail."""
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
    found = False
    while True:
        cells: list[str] = []
        for line, row in islice(rows, BATCH_ROWS):
            triple = pick(row)
            if "" in triple:
                raise fault(f"the row has no {list(_COLUMNS)[triple.index('')]}", path, line)
            cells += triple
        if not cells:
            break
        found = True
        columns = [_short_ids(pa.array(cells[start::3], pa.string())) for start in range(3)]
        if not has_header and pc.all(pc.match_substring_regex(columns[1], r"^Q\d+$")).as_py():
            cause = "the second column holds entities, not relations"
            raise InputError(f"{cause}; add a header that names head, relation and tail", path)
        yield pa.record_batch(columns, names=list(_COLUMNS))
    if not found:
        raise InputError("the file holds no triples", path)


def _short_ids(names: pa.Array) -> pa.Array:
    """Write Wikidata's items and properties as Q42 and P31; leave other names as they are."""
    if not pc.any(pc.match_substring_regex(names, "^[<hHwWqp]")).as_py():
        return names
    short = pc.struct_field(pc.extract_regex(names, WIKIDATA_ID), "id")
    return pc.coalesce(pc.ascii_upper(short), names)
