"""Users' text files, line by line or JSON record by record."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeVar, cast

import msgspec

from wikityper.common.compression import BlockReader
from wikityper.common.errors import InputError
from wikityper.corpus.io.archives import READ_ERRORS
from wikityper.corpus.io.stream import content_of

MAX_LINE = 1_000_000
NOT_AN_ARRAY = "expected one JSON record a line, not an array; convert it with jq -c '.[]'"

T = TypeVar("T")


def read_lines(path: Path, max_line: int = MAX_LINE) -> Iterator[str]:
    """The lines of a UTF-8 file, compressed or not."""
    number = 1
    try:
        with io.TextIOWrapper(cast(IO[bytes], BlockReader(content_of(path))), "utf-8") as text:
            while line := text.readline(max_line):
                if len(line) == max_line:
                    raise fault(f"the line has over {max_line:,} characters", path, number)
                yield line
                number += 1
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start)
        cause = 'this is not UTF-8 text; in a spreadsheet, save as "CSV UTF-8"'
        raise fault(cause, path, number) from error
    except READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError(f"the file cannot be read ({cause})", path) from error


def fault(cause: str, path: Path, line: int) -> InputError:
    return InputError(cause, path, f"line {line}")


def first_line(path: Path) -> str:
    """The first line that is not blank."""
    return next(filter(None, map(str.strip, read_lines(path))), "")


def is_json(path: Path) -> bool:
    first = first_line(path)
    return first == "[" or first.startswith(("{", "[{", "[ {"))


def read_json_records(
    path: Path, kind: type[T], repair: Callable[[str], str] = str
) -> Iterator[tuple[int, T]]:
    """Records and their line numbers: one a line, or pretty-printed one after the other."""
    decode = msgspec.json.Decoder(kind).decode
    lines = enumerate(read_lines(path), 1)
    for number, line in lines:
        text = line.strip()
        if text == "{":
            closing = line.partition("{")[0] + "}"
            for _, line in lines:
                text += line
                if line.startswith(closing) or len(text) > MAX_LINE:
                    break
        elif text.startswith("["):
            raise fault(NOT_AN_ARRAY, path, number)
        elif not text:
            continue
        try:
            record = decode(repair(text))
        except (msgspec.DecodeError, RecursionError) as error:
            raise fault(f"the record cannot be read: {error}", path, number) from error
        yield number, record
