"""Tables as people save them, and the cells that several kinds of table share."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from wikityper.common.errors import InputError
from wikityper.corpus.io.table_rows import Row, csv_rows, split, tab_rows
from wikityper.corpus.io.text_files import MAX_LINE, fault, read_lines

MAX_LINES_ABOVE_HEADER = 50
ABSENT = -1  # every row ends in a spare empty cell, so an absent column reads as empty
_NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})

_WIKI = ("wiki", "wiki_name", "site", "site_id", "dbname")
_PAGE_ID = ("page_id", "article_id", "curid")
_TITLE = ("title", "page_title", "article_title", "article", "page")
LANGUAGE = (
    "zh[-_]min[-_]nan|zh[-_]yue|zh[-_]classical|be[-_]x[-_]old|roa[-_]rup|roa[-_]tara|bat[-_]smg"
    "|fiu[-_]vro|map[-_]bms|nds[-_]nl|cbk[-_]zam|simple|[a-z]{2,3}"
)
# Q42, q42, wd:Q42 or an address at wikidata.org, bare or in <>. Both re and RE2 read this.
WIKIDATA_ID = (
    r"(?i)^<?(?:wdt?:|https?://(?:www\.|m\.)?wikidata\.org/"
    r"(?:entity/|prop/direct/|wiki/(?:Property:)?))?(?P<id>[QP][1-9][0-9]*)>?$"
)
_wikidata_id = re.compile(WIKIDATA_ID).match


def squash(name: str) -> str:
    """What "Page ID", "page_id" and "pageId" have in common."""
    return re.sub(r"[\W_]", "", name).casefold()


def has_column(cells: Iterable[str], *names: str) -> bool:
    return not set(map(squash, cells)).isdisjoint(map(squash, names))


class Table:
    """A tab-, semicolon- or comma-separated file, streamed from its header on.

    The header is the first row that `is_header` accepts; `needs` tells the user what that takes.
    A table may go without one if `is_row` accepts a row, and `header` is then blank.
    """

    def __init__(
        self,
        path: Path,
        is_header: Callable[[list[str]], bool],
        needs: str,
        is_row: Callable[[list[str]], bool] = lambda cells: False,
        max_line: int = MAX_LINE,
    ):
        self.path = path
        lines = read_lines(path, max_line)
        top = list(islice(lines, MAX_LINES_ABOVE_HEADER + 1))
        start = min(_accepted(top, is_header), key=lambda found: found[0], default=None)
        has_header = start is not None
        start = start or next(_accepted(top, is_row), None)
        if start is None:
            if not "".join(top).strip():
                raise InputError("the file is empty", path)
            first = next(line.strip() for line in top if line.strip())
            raise InputError(f"expected {needs}, but the file starts with {first[:80]!r}", path)
        skipped, self._delimiter, cells = start
        self.header = cells if has_header else [""] * len(cells)
        # A program that quotes the first row quotes by the CSV rules throughout.
        self._as_csv = self._delimiter != "\t" or (
            '"' in top[skipped] if has_header else top[skipped].startswith('"')
        )
        self._above = skipped + has_header
        self._lines = chain(top[self._above :], lines)

    def column(self, *names: str) -> int:
        """The position of the first of these names that the header has, or ABSENT."""
        header = list(map(squash, self.header))
        for name in map(squash, names):
            if header.count(name) > 1:
                cause = f"two columns are called {self.header[header.index(name)]!r}; rename one"
                raise fault(cause, self.path, self._above)
            if name in header:
                return header.index(name)
        return ABSENT

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and trimmed cells of each row that holds data."""
        for number, cells in self.rows():
            if isinstance(cells, str):
                raise fault(cells, self.path, number)
            yield number, cells

    def rows(self, needed: int = 0) -> Iterator[Row]:
        """Like iterating, but a faulty row, or one with under `needed` cells, gives a message."""
        header, width = self.header, len(self.header)
        if self._as_csv:
            rows = csv_rows(self._lines, self._above + 1, self._delimiter, self.path)
        else:
            rows = tab_rows(self._lines, self._above + 1, width)
        for number, raw in rows:
            if isinstance(raw, str):
                yield number, raw
                continue
            cells = list(map(str.strip, raw))
            if cells == ["```"]:  # the end of a table that was copied out of Markdown
                continue
            if len(cells) != width and any(cells):
                if any(cells[width:]) or len(cells) < needed:
                    hint = (
                        f"put quotes around a cell that holds {self._delimiter!r} or a line break"
                    )
                    yield number, f"the row has {len(cells)} cells, not {width}; {hint}"
                    continue
                cells = cells[:width] + [""] * (width - len(cells))
            if any(cells) and cells != header:  # files joined with cat repeat the header
                cells.append("")
                yield number, cells


def _accepted(
    lines: list[str], accepts: Callable[[list[str]], bool]
) -> Iterator[tuple[int, str, list[str]]]:
    """For each delimiter, the position and cells of the first line that is accepted."""
    for delimiter in "\t;,":
        for position, line in enumerate(lines):
            if accepts(cells := split(line, delimiter)):
                yield position, delimiter, cells
                break


def names_pages(cells: list[str]) -> bool:
    return has_column(cells, *_PAGE_ID, *_TITLE, "id")


def page_columns(table: Table) -> tuple[int, int, int]:
    """The positions of the wiki, the page id and the title."""
    title = table.column(*_TITLE)
    # Beside a title, a bare "id" is as likely to number the rows.
    page_id = table.column(*_PAGE_ID, "id") if title == ABSENT else table.column(*_PAGE_ID)
    return table.column(*_WIKI), page_id, title


def hint_column(table: Table) -> int:
    """An id column that may just number the rows, so only picks among pages of one title."""
    return table.column("doc_id", "document_id", "id")


def is_blank(cell: str) -> bool:
    """Whether a cell is empty or holds some program's mark for no value. Not for titles."""
    return cell.lower() in _NO_VALUE


def parse_page_id(cell: str, path: Path, line: int) -> int | None:
    # A column of integers with gaps comes out of pandas as 12.0; 12.000 may be twelve thousand.
    digits = cell.removesuffix(".0")
    if digits.isdecimal() and len(digits) <= 18:
        return int(digits)
    if is_blank(cell):
        return None
    cause = f"the page id {cell[:40]!r} is not a plain whole number"
    raise fault(f"{cause}; in a spreadsheet, format the column as text", path, line)


def parse_qid(cell: str) -> str | None:
    """A Wikidata item's id as Q42, or None for a blank cell."""
    if (match := _wikidata_id(cell)) and match[1][0] in "Qq":
        return match[1].upper()
    if is_blank(cell):
        return None
    raise InputError(f"{cell[:80]!r} is not a Wikidata id such as Q42")


def wiki_among(cell: str, wikis: Collection[str]) -> str | None:
    """Like `normalise_wiki`, but keeps the names in `wikis`: "faq" looks like a language code."""
    name = cell.lower().removeprefix("_")  # exports add it, to protect a name from spreadsheets
    return name if name in wikis else normalise_wiki(cell)


@lru_cache(maxsize=1024)
def normalise_wiki(cell: str) -> str | None:
    """Turn "de" and "de.wikipedia.org" into "dewiki". Other names stay as they are."""
    if is_blank(cell):
        return None
    wikipedia = re.fullmatch(
        rf"(?:https?://)?({LANGUAGE})(?:wiki|\.wikipedia(?:\.org/?)?)?", cell.lower()
    )
    return wikipedia[1].replace("-", "_") + "wiki" if wikipedia else cell


def default_wiki(path: Path, wikis: Collection[str]) -> str | None:
    """The wiki of rows that name none: the one that the file is named after, or the only one."""
    return wiki_named_by(path, wikis) or (next(iter(wikis)) if len(wikis) == 1 else None)


def wiki_named_by(path: Path, wikis: Collection[str]) -> str | None:
    """The one wiki that a file is named after, which need not be among `wikis`."""
    name = path.name.lower()
    known = {wiki.lower(): wiki for wiki in wikis}
    code = f"({LANGUAGE})"
    if shinra := re.search(rf"(?<![a-z0-9]){code}_enew_list|^minimum_{code}\.zip", name):
        return normalise_wiki(shinra[1] or shinra[2])
    if name.startswith("enew_enetag"):  # the Japanese labels, from which SHINRA made the others
        return "jawiki"
    spellings = [*map(re.escape, sorted(known, key=len, reverse=True))]
    spellings.append(rf"(?:{LANGUAGE})wik(?:i|tionary|i(?:books|news|quote|source|voyage))")
    named = set(re.findall(rf"(?<![^\W_])(?:{'|'.join(spellings)})(?![^\W_])", name))
    if len(named) == 1:
        wiki = named.pop()
        return known.get(wiki, wiki.replace("-", "_"))
    # Short words are language codes too (my, to, id), so a code must be the whole name.
    stem = name.partition(".")[0]
    wiki = f"{stem}wiki" if f"{stem}wiki" in known else normalise_wiki(stem) or ""
    # dev, val and all are no wikis, but fr.tsv must never pass for the only wiki's labels.
    return known.get(wiki, wiki if re.fullmatch("[a-z]{2}|simple", stem) else None)
