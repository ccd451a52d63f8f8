"""The bundled ENE hierarchies, and taxonomies that users write.

ene_v8.tsv and ene_v9.tsv list the ids, parents and names of the Extended Named Entity hierarchy, by
Satoshi Sekine et al. (the ENE and SHINRA projects, RIKEN AIP).
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import msgspec

from wikityper.common.errors import InputError
from wikityper.corpus.io.tables import Table, has_column, is_blank
from wikityper.corpus.io.text_files import fault, is_json, read_json_records
from wikityper.corpus.taxonomy import ENE_NAMES, Node, Taxonomy, UnknownTypeError, looks_like_date

MAX_DEPTH = 100

_ID = ("id", "type_id", "ene_id", "class_id", "code", "type", "class", "child", "node", "label")
_NAME = ("name", "name_en", "type_name", "ene_name", "class_name", "label")
_PARENT = ("parent", "parent_id", "parent_type", "parent_class", "parent_category", "superclass")


class _Definition(msgspec.Struct):
    id: str = msgspec.field(name="ENE_id")
    name: dict[str, str]
    parent_category: str | None


def load_taxonomy(name_or_file: str | Path) -> Taxonomy:
    """ENE by name, a table with `id` and `parent` columns, or an ENE definition file."""
    if named := re.fullmatch(r"ene(?:[-_ ]?v?([89]))?", str(name_or_file).strip().lower()):
        return load_ene(int(named[1] or 8))
    path = Path(name_or_file)
    if not path.is_file():
        raise InputError('no such taxonomy; give "ene", "ene9" or a table of id and parent', path)
    name = str(path.absolute()) if path.name in ENE_NAMES.values() else path.name
    if not is_json(path):
        return _build(name, _table_nodes(path), path)
    taxonomy = _build(name, _defined_nodes(path), path)
    return next((ene for ene in map(load_ene, ENE_NAMES) if ene.nodes == taxonomy.nodes), taxonomy)


@cache
def load_ene(version: int) -> Taxonomy:
    path = Path(__file__).with_name(f"ene_v{version}.tsv")
    return _build(ENE_NAMES[version], _table_nodes(path), path)


def read_column(path: Path, *names: str) -> Iterator[tuple[int, str, str]]:
    """The line, type id and text of each filled cell in an optional column of a taxonomy's file."""
    if is_json(path):
        return
    table = _table(path)
    id_, text = table.column(*_ID, *_NAME), table.column(*names)
    yield from ((line, row[id_], row[text]) for line, row in table if row[text])


def _table(path: Path) -> Table:
    return Table(
        path,
        lambda cells: has_column(cells, *_ID, *_NAME) and has_column(cells, *_PARENT),
        "a header with the columns id and parent",
    )


def _table_nodes(path: Path) -> Iterator[tuple[int, Node]]:
    table = _table(path)
    id_, parent = table.column(*_ID, *_NAME), table.column(*_PARENT)
    name, name_ja = table.column(*_NAME), table.column("name_ja")
    for line, row in table:
        yield line, Node(row[id_], row[parent], row[name] or row[id_], row[name_ja] or None)


def _defined_nodes(path: Path) -> Iterator[tuple[int, Node]]:
    # The published v8 file escapes apostrophes, which JSON forbids.
    for line, entry in read_json_records(path, _Definition, lambda text: text.replace("\\'", "'")):
        name, name_ja = (entry.name.get(language, "").strip() for language in ("en", "ja"))
        yield line, Node(entry.id, entry.parent_category, name or entry.id, name_ja or None)


def _build(name: str, rows: Iterable[tuple[int, Node]], path: Path) -> Taxonomy:
    lines: dict[str, int] = {}
    written: list[Node] = []
    for line, node in rows:
        if not node.id:
            raise fault("the row has no id", path, line)
        if node.id in lines:
            cause = f"the id {node.id!r} is already on line {lines[node.id]}"
            raise fault(f"{cause}; a type has one row and one parent", path, line)
        lines[node.id] = line
        written.append(node)
    if not written:
        raise InputError("the taxonomy has no types", path)
    _refuse_dates(lines, path)

    unordered = Taxonomy(name, written)
    nodes: dict[str, Node] = {}
    for node in written:
        parent = node.parent or ""
        try:
            is_root = parent not in lines and is_blank(parent)
            parent_id = None if is_root else written[unordered.find(parent)].id
        except UnknownTypeError as error:
            cause = f"the parent {error}; every parent needs a row, and a root an empty parent"
            raise fault(cause, path, lines[node.id]) from error
        nodes[node.id] = msgspec.structs.replace(node, parent=parent_id)
    return Taxonomy(name, _parents_first(nodes, lines, path))


def _refuse_dates(lines: dict[str, int], path: Path) -> None:
    """Among numbered ids, 01-May and 01.05.2001 were once 1.5 and 1.5.1."""
    numbered = {id_ for id_ in lines if re.fullmatch(r"\d{1,3}(\.\d{1,3})*", id_)}
    for id_, line in lines.items():
        if numbered and id_ not in numbered and looks_like_date(id_):
            cause = f"{id_!r} looks like a type id that a spreadsheet turned into a date"
            raise fault(f"{cause}; import the column as text", path, line)


def _parents_first(nodes: dict[str, Node], lines: dict[str, int], path: Path) -> list[Node]:
    """The file's order, but for ancestors moved up before their first descendant."""
    ordered: dict[str, Node] = {}
    for node in nodes.values():
        lineage = [node.id]
        while (parent := nodes[lineage[-1]].parent) is not None:
            if parent in lineage:
                cycle = " > ".join([parent, *reversed(lineage[lineage.index(parent) :])])
                raise fault(f"the parents form a cycle: {cycle}", path, lines[parent])
            if len(lineage) == MAX_DEPTH:
                raise fault(f"the type is over {MAX_DEPTH} levels deep", path, lines[node.id])
            lineage.append(parent)
        ordered.update((id_, nodes[id_]) for id_ in reversed(lineage))
    return list(ordered.values())
