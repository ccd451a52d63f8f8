"""The columns of a table that hold its labels."""

import re

from wikityper.corpus.io.tables import ABSENT, Table, has_column, squash
from wikityper.corpus.io.text_files import fault
from wikityper.corpus.taxonomy import loosely

LABEL_NAME = ("label_name", "type_name", "ene_name", "class_name")
_ID = ("label_id", "type_id", "ene_id", "class_id")
_LABEL = ("label", "labels", "type", "types", "entity_type", "ene", "class")
_ANY = (*_ID, *_LABEL, "category", "subject", "label_1", *LABEL_NAME)


def names_labels(cells: list[str]) -> bool:
    return has_column(cells, *_ANY)


class LabelColumns:
    def __init__(self, table: Table):
        self._table = table
        self._main, self._name = table.column(*_ANY), table.column(*LABEL_NAME)
        # Beside a column of ids, "type" is a label too. Beside "label" it may be anything.
        self._has_ids = has_column(table.header, *_ID)
        self._alternatives = [
            at for at in map(table.column, _ID + _LABEL) if at not in (ABSENT, self._main)
        ]
        self._numbered = [
            position
            for position, heading in enumerate(table.header)
            if position != self._main and re.fullmatch(r"(label|type)\d+", squash(heading))
        ]

    def of(self, row: list[str], line: int) -> tuple[tuple[str, str], ...]:
        """The id and name of each label."""
        label, name = row[self._main], row[self._name]
        for column in self._alternatives if label or self._has_ids else ():
            cell = row[column]
            if not cell or loosely(cell) in (loosely(label), loosely(name)):
                continue
            if not label:
                label = cell
            elif not name:
                name = cell  # to be checked against the taxonomy
            elif self._has_ids:
                cause = f"the column {self._table.header[column]!r} says {cell[:80]!r}, but others"
                cause += f" say {label[:80]!r} and {name[:80]!r}; clear the wrong cells"
                raise fault(cause, self._table.path, line)
        first = [(label, name)] if label or name else []
        return (*first, *((row[column], "") for column in self._numbered if row[column]))
