"""corrections.tsv: a label table that the web page writes, and that users may edit too."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from filelock import FileLock

from wikityper.common.files import write_bytes
from wikityper.corpus.dumps.documents import hinted_id
from wikityper.corpus.io.tables import (
    ABSENT,
    Table,
    has_column,
    hint_column,
    names_pages,
    page_columns,
    parse_page_id,
    wiki_among,
)
from wikityper.corpus.io.text_files import read_lines
from wikityper.corpus.labels.columns import LABEL_NAME
from wikityper.corpus.labels.files import read_labels, read_written
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.pipeline.browse.catalogue import Catalogue, PageKey
from wikityper.pipeline.export.spreadsheet import as_text
from wikityper.pipeline.workspace import Workspace

COLUMNS = ("wiki", "page_id", "title", "label", "label_name")


class Corrections:
    """The file is read anew at each call, so edits made elsewhere count at once."""

    def __init__(self, workspace: Workspace, catalogue: Catalogue, taxonomy: Taxonomy):
        self._file, self._catalogue, self._taxonomy = workspace.corrections, catalogue, taxonomy
        self._lock = workspace.state / "corrections.lock"
        self._wikis = list(catalogue.corpus)

    def read(self) -> dict[PageKey, list[int]]:
        found: dict[PageKey, list[int]] = {}
        if _has_content(self._file) and any(row.labels for row in read_written(self._file)):
            records = read_labels(self._file, self._taxonomy, self._wikis, own_names=True)
            for wiki, page_id, title, types, _, hint in records:
                if page := self._page(wiki, page_id, title, hint):
                    found.setdefault(page, []).extend(types)
        return found

    def replace(self, page: PageKey, title: str, types: Sequence[int]) -> list[int]:
        """Give a page these types, or with none, withdraw its correction. Returns what it had."""
        with FileLock(self._lock):
            earlier = self.read().get(page, [])
            notes, header, columns, rows = self._table()
            kept = [cells for named, cells in rows if named != page]
            for type_ in types:
                values = page.wiki, str(page.page_id), as_text(title), *self._label(type_)
                given = dict(zip(columns, values, strict=True))
                kept.append([given.get(column, "") for column in range(len(header))])
            lines = ("\t".join(map(_quoted, cells)) + "\n" for cells in (header, *kept))
            write_bytes(self._file, "".join([*notes, *lines]).encode())
        return earlier

    def _table(self) -> tuple[list[str], list[str], list[int], list[tuple[object, list[str]]]]:
        """The lines above the header, the header, where `COLUMNS` are, and each row's page."""
        if not _has_content(file := self._file):
            return [], list(COLUMNS), list(range(len(COLUMNS))), []
        table = Table(
            file,
            lambda cells: names_pages(cells) and has_column(cells, "label"),
            f"a header with {', '.join(COLUMNS)}",
        )
        notes = takewhile(lambda text: any(c not in text for c in table.header), read_lines(file))
        wiki, page_id, title = page_columns(table)
        header, hint = list(table.header), hint_column(table)
        columns = [wiki, page_id, title, table.column("label"), table.column(*LABEL_NAME)]
        for number, name in enumerate(COLUMNS):
            if columns[number] == ABSENT:
                columns[number] = len(header)
                header.append(name)
        rows: list[tuple[object, list[str]]] = []
        for line, row in table:
            given_id = parse_page_id(row[page_id], file, line)
            page = self._page(wiki_among(row[wiki], self._wikis), given_id, row[title], row[hint])
            rows.append((page, (row + [""] * len(COLUMNS))[: len(header)]))
        return list(notes), header, columns, rows

    def _page(
        self, wiki: str | None, page_id: int | None, title: str | None, hint: str
    ) -> PageKey | None:
        """A row that a user added may lack the page id or, where there is only one, the wiki."""
        name = wiki or (self._wikis[0] if len(self._wikis) == 1 else "")
        if name not in self._wikis:
            return None
        if page_id is None:
            found = self._catalogue.titled(title or "", name)
            ids = [page["page_id"] for page in found if not page["redirect"]]
            ids = [id_ for id_ in ids if len(ids) == 1 or id_ == hinted_id(hint)]
            page_id = next(iter(ids), None)
        return None if page_id is None else PageKey(name, page_id)

    def _label(self, position: int) -> tuple[str, str]:
        """A type's id and name. The name reveals if a later taxonomy gives the id to another type.

        Both are escaped for spreadsheets, unless they would then no longer match this type.
        """
        node, matches = self._taxonomy.nodes[position], self._taxonomy.matches
        id_, name = as_text(node.id), as_text(node.name)
        return (
            id_ if matches(id_) == {position} else node.id,
            name if position in matches(name) else "",
        )


def _has_content(file: Path) -> bool:
    return file.exists() and any(map(str.strip, read_lines(file)))


def _quoted(cell: str) -> str:
    # Spreadsheets may split at commas and semicolons too, and so start a cell inside ours.
    return '"' + cell.replace('"', '""') + '"' if re.search('[",;\t\n]', cell) else cell
