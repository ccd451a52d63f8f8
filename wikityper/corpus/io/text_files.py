"""Users' text files, line by line or JSON record by record."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from wikityper.common.errors import InputError
from wikityper.common.files import decompress
from wikityper.corpus.io.archives import READ_ERRORS, check_expansion, on_disk, opened

MAX_LINE = 1_000_000
NOT_AN_ARRAY = "expected one JSON record a line, not an array; convert it with jq -c '.[]'"
_CHECK_EVERY = 2**22

T = TypeVar("T")


def read_lines(path: Path, max_line: int = MAX_LINE) -> Iterator[str]:
    """The lines of a UTF-8 file, compressed or not."""
    number, size, checked = 1, 0, 0
    try:
        with opened(path) as raw, io.TextIOWrapper(decompress(raw), "utf-8-sig") as text:
            while line := text.readline(max_line):
                if len(line) == max_line:
                    raise fault(f"the line has over {max_line:,} characters", path, number)
                size += len(line)
                if size > checked + _CHECK_EVERY:
                    check_expansion(size, min(raw.tell(), on_disk(path).stat().st_size), path)
                    checked = size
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
    """The first that is not blank."""
    return next(filter(None, map(str.strip, read_lines(path))), "")


def is_json(path: Path) -> bool:
    first = first_line(path)
    return first == "[" or first.startswith(("{", "[{", "[ {"))


def read_json_records(
    path: Path, kind: type[T], mend: Callable[[str], str] = str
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
            record = decode(mend(text))
        except (msgspec.DecodeError, RecursionError) as error:
            raise fault(f"the record cannot be read: {error}", path, number) from error
        yield number, record
