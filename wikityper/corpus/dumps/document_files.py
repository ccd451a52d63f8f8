"""The rows of a file of documents, as text, whichever way it is saved."""

import json
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.common.errors import InputError
from wikityper.corpus.dumps.dump import Skipped
from wikityper.corpus.dumps.pieces import Piece, line_pieces
from wikityper.corpus.io.archives import READ_ERRORS, check_expansion, on_disk, opened
from wikityper.corpus.io.stream import head_of
from wikityper.corpus.io.table_rows import MAX_CELL
from wikityper.corpus.io.tables import ABSENT, Table, has_column, squash
from wikityper.corpus.io.text_files import NOT_AN_ARRAY

_TITLE = ("title", "page_title", "article_title", "headline", "name")
TEXT_FIELDS = ("text", "body", "content", "contents", "abstract")
_ID = ("page_id", "doc_id", "document_id", "article_id", "id")
_COLUMNS = (_TITLE, TEXT_FIELDS, _ID, ("language", "lang"), ("qid", "wikidata_id", "wikibase_item"))
_NEEDS = "a dump, or documents with a title and a text"
_PARQUET_ROWS = 64  # few: with dictionary encoding, a small file can repeat a long text in each row


class DocumentRow(NamedTuple):
    place: str
    title: str
    text: str
    id: str
    language: str
    qid: str


Documents = Iterator[tuple[DocumentRow | Skipped, int]]  # with the position reached in the file


def documents_in(path: Path) -> Documents:
    head = head_of(path)
    if head.startswith(b"PAR1"):
        return _parquet(path)
    if head.lstrip().startswith(b"{"):
        return _json(path)
    if re.match(rb"\s*\[\s*\{", head):
        raise InputError(NOT_AN_ARRAY, path)
    if b"\0" in head.partition(b"\n")[0] and not head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        cause = f"expected {_NEEDS}, plain or packed with gzip, bzip2 or zip, not this binary file"
        raise InputError(cause, path)
    return _table(path)


def _has_columns(names: Sequence[str]) -> bool:
    return has_column(names, *_TITLE) and has_column(names, *TEXT_FIELDS)


def _table(path: Path) -> Documents:
    table = Table(path, _has_columns, _NEEDS, max_line=MAX_CELL)
    columns = [table.column(*names) for names in _COLUMNS]
    size, read = on_disk(path).stat().st_size, 0
    # A row too short to reach its text is the rest of a cell whose line break had no quotes.
    for line, row in table.rows(needed=max(columns[:2]) + 1):
        if isinstance(row, str):
            yield Skipped(row, f"line {line}"), read
        else:
            read = min(size, read + sum(map(len, row)))
            yield DocumentRow(f"line {line}", *(row[column] for column in columns)), read


def _json(path: Path) -> Documents:
    for piece in line_pieces(path):
        if piece.oversized:
            yield piece.too_large(), piece.position
            continue
        for number, line in piece.lines():
            try:
                # Unlike msgspec, json reads Python's NaN, and can leave 1.10 as it is.
                record = json.loads(line, parse_float=str, parse_constant=lambda name: None)
                if not isinstance(record, dict):
                    raise ValueError("it is not an object")
                document = _document(piece.place(number), tuple(record), list(record.values()))
            except (ValueError, RecursionError) as error:
                document = _unreadable(piece, number, error)
            yield document, piece.position


def _unreadable(piece: Piece, number: int, error: Exception) -> Skipped:
    if piece.last and not piece.data.rstrip().endswith(b"}"):
        raise piece.cut_off(number) from error
    cause = error.msg if isinstance(error, json.JSONDecodeError) else error
    return Skipped(f"the line is not a JSON record: {cause}", piece.place(number))


def _parquet(path: Path) -> Documents:
    size, number, expanded = on_disk(path).stat().st_size, 0, 0
    try:
        with opened(path) as raw, pq.ParquetFile(raw, pre_buffer=False) as file:
            everything, rows = tuple(file.schema_arrow.names), file.metadata.num_rows
            if not _has_columns(everything):
                raise InputError(_missing_fields(everything), path)
            names = tuple(everything[at] for at in _positions(everything) if at != ABSENT)
            for group in range(file.num_row_groups):
                check_expansion(file.metadata.row_group(group).total_byte_size, size, path)
                for batch in file.iter_batches(_PARQUET_ROWS, [group], names, use_threads=False):
                    check_expansion(expanded := expanded + batch.nbytes, size, path)
                    for values in zip(*(batch[name].to_pylist() for name in names), strict=True):
                        number += 1
                        position = size * number // max(1, rows)
                        yield _document(f"row {number}", names, values), position
            if number != rows:
                raise ValueError("rows are missing")
    except (*READ_ERRORS, pa.ArrowException, ValueError, KeyError) as error:
        cause = f"the Parquet file is cut off or damaged ({error})"
        raise InputError(cause, path, f"after row {number}") from error


def _missing_fields(names: Iterable[str]) -> str:
    return f"expected {_NEEDS}, but the fields are {', '.join(names)[:200]!r}"


@lru_cache(maxsize=256)
def _positions(names: tuple[str, ...]) -> list[int]:
    found = {squash(name): position for position, name in reversed(list(enumerate(names)))}
    return [next((found[n] for n in map(squash, each) if n in found), ABSENT) for each in _COLUMNS]


def _document(
    place: str, names: tuple[str, ...], values: Sequence[object]
) -> DocumentRow | Skipped:
    positions = _positions(names)
    if ABSENT in positions[:2]:
        return Skipped(_missing_fields(names), place)
    try:
        return DocumentRow(place, *("" if at == ABSENT else _cell(values[at]) for at in positions))
    except ValueError as error:
        return Skipped(f"a field is not text ({error})", place)


def _cell(value: object) -> str:
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, bytes):
        return value.decode().strip()
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise ValueError(f"it is a {type(value).__name__}")
    text = str(value).strip()
    text.encode()  # JSON can spell half a surrogate pair, which nothing can store
    return text
