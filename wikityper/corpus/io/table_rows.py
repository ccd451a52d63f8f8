"""From the lines of a table to its cells."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from wikityper.corpus.io.text_files import fault

MAX_CELL = 2**27  # characters
Row = tuple[int, list[str] | str]  # a line's number, and its cells or what is wrong with them

_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_LEFT_OPEN = re.compile(r'"(?:[^"]++|"")*+')
_QUOTING = 'quote the whole cell and write a quote inside it as ""'

csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))  # there is only this global one


def split(line: str, delimiter: str) -> list[str]:
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in row]


def csv_rows(lines: Iterable[str], first: int, delimiter: str, path: Path) -> Iterator[Row]:
    line = ""
    read = (line := text for text in lines)
    rows = csv.reader(read, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = first + rows.line_num
        try:
            yield number, next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            cause = f"a quote is out of place ({error}); {_QUOTING}"
            if first + rows.line_num > number + 1 or line.count('"') % 2:
                raise fault(cause, path, number) from error  # nothing shows where this row ends
            yield number, cause


def tab_rows(lines: Iterable[str], first: int, width: int) -> Iterator[Row]:
    """Scripts write titles such as "Heroes" into a TSV as they are, so CSV rules won't do."""
    numbered = enumerate(lines, first)
    ahead: deque[tuple[int, str]] = deque()

    def onward(line: str) -> Iterator[str]:
        """This line and the following ones, which stay to be read."""
        yield line
        yield from (text for _, text in ahead)
        for entry in numbered:
            ahead.append(entry)
            yield entry[1]

    while entry := ahead.popleft() if ahead else next(numbered, None):
        number, line = entry
        cells = line.split("\t")
        if '"' not in line:
            yield number, cells
        elif not any(map(_LEFT_OPEN.fullmatch, cells)) or _stands_alone(onward(line), width):
            yield number, list(map(_unquote, cells))
        else:  # a spreadsheet's quoting, which lets a cell hold a tab or run over several lines
            rows = csv.reader(onward(line), delimiter="\t", skipinitialspace=True, strict=True)
            try:
                cells = next(rows)
            except csv.Error:
                yield number, f"a quote opens and never closes; {_QUOTING}"
                continue
            for _ in range(rows.line_num - 1):
                ahead.popleft()
            yield number, cells


def _stands_alone(lines: Iterator[str], width: int) -> bool:
    """Whether the first line and the next are whole rows, so that an open quote is mere text."""
    cells = next(lines).split("\t")
    if len(cells) != width or _LEFT_OPEN.fullmatch(cells[-1]):
        return False
    following = next(filter(str.strip, lines), None)
    return following is None or following.count("\t") == width - 1


def _unquote(cell: str) -> str:
    """Take off the quotes where a spreadsheet would have had a reason to add them."""
    quoted = _QUOTED.fullmatch(cell.strip())
    if quoted and (not quoted[1] or any(mark in quoted[1] for mark in '",;\n')):
        return quoted[1].replace('""', '"')
    return cell
