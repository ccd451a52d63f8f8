"""Splits the lines of a CSV or TSV file into cells."""

import importlib.util
import re
from collections.abc import Iterable, Iterator
from itertools import chain, tee
from pathlib import Path
from typing import Any

from wikityper.corpus.io.text_files import fault

MAX_CELL = 2**27  # characters
Row = tuple[int, list[str] | str]  # a line's number, and its cells or what is wrong with them

_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_LEFT_OPEN = re.compile(r'"(?:[^"]++|"")*+')
_QUOTING = 'quote the whole cell and write a quote inside it as ""'

# The csv module has one limit on a cell's length, for the whole process. Each instance of the C
# module behind it has its own, so a private instance leaves the host's limit as it is.
_SPEC: Any = importlib.util.find_spec("_csv")
_csv = importlib.util.module_from_spec(_SPEC)
_SPEC.loader.exec_module(_csv)
_csv.field_size_limit(MAX_CELL)


def _reader(lines: Iterable[str], delimiter: str, strict: bool = True) -> Any:
    return _csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(_reader([line], delimiter, strict=False))]


def csv_rows(lines: Iterable[str], first: int, delimiter: str, path: Path) -> Iterator[Row]:
    line = ""
    rows = _reader(((line := text) for text in lines), delimiter)
    while True:
        number = first + rows.line_num
        try:
            yield number, next(rows)
        except StopIteration:
            return
        except _csv.Error as error:
            cause = f"a quote is out of place ({error}); {_QUOTING}"
            if first + rows.line_num > number + 1 or line.count('"') % 2:
                raise fault(cause, path, number) from error  # nothing shows where this row ends
            yield number, cause


def tab_rows(lines: Iterable[str], first: int, width: int) -> Iterator[Row]:
    """A TSV, in which scripts leave quotes as they are ("Heroes") and spreadsheets quote cells."""
    rest: Iterator[tuple[int, str]] = enumerate(lines, first)
    while entry := next(rest, None):
        number, line = entry
        cells: list[str] | str = line.split("\t")
        if '"' in line and any(map(_LEFT_OPEN.fullmatch, cells)):
            cells, rest = _row_with_open_quote(line, rest, width)
        elif '"' in line:
            cells = list(map(_unquote, cells))
        yield number, cells


def _row_with_open_quote(
    line: str, rest: Iterator[tuple[int, str]], width: int
) -> tuple[list[str] | str, Iterator[tuple[int, str]]]:
    """The row's cells, and the lines after it.

    A spreadsheet's cell goes on past a tab or a line break. But if this line and the next both
    have all their cells, the quote is part of a title.
    """
    rest, peeked, ahead = tee(rest, 3)
    cells, following = line.split("\t"), next((text for _, text in peeked if text.strip()), line)
    if len(cells) == following.count("\t") + 1 == width and not _LEFT_OPEN.fullmatch(cells[-1]):
        return list(map(_unquote, cells)), rest
    try:
        return next(_reader(chain([line], (text for _, text in ahead)), "\t")), ahead
    except _csv.Error:
        return f"a quote opens and never closes; {_QUOTING}", rest


def _unquote(cell: str) -> str:
    """Take off the quotes where a spreadsheet would have had a reason to add them."""
    quoted = _QUOTED.fullmatch(cell.strip())
    if quoted and (not quoted[1] or any(mark in quoted[1] for mark in '",;\n')):
        return quoted[1].replace('""', '"')
    return cell
