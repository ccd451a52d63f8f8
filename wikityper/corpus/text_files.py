"""Users' text files, line by line or JSON record by record."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from isal.igzip_lib import IsalError

from wikityper.common.errors import InputError
from wikityper.common.files import decompress

MAX_LINE = 1_000_000

T = TypeVar("T")


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, compressed or not."""
    number = 1
    try:
        with path.open("rb") as raw, io.TextIOWrapper(decompress(raw), "utf-8-sig") as text:
            while line := text.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise fault(f"the line has over {MAX_LINE:,} characters", path, number)
                yield line
                number += 1
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start)
        cause = 'this is not UTF-8 text; in a spreadsheet, save as "CSV UTF-8"'
        raise fault(cause, path, number) from error
    except (OSError, EOFError, IsalError) as error:  # type: ignore[misc]  # isal's stub errs
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError(f"the file cannot be read ({cause})", path) from error


def fault(cause: str, path: Path, line: int) -> InputError:
    return InputError(cause, path, f"line {line}")


def is_json(path: Path) -> bool:
    first = next(filter(None, map(str.strip, read_lines(path))), "")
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
            cause = "expected one JSON record a line, not an array; convert it with jq -c '.[]'"
            raise fault(cause, path, number)
        elif not text:
            continue
        try:
            record = decode(mend(text))
        except (msgspec.DecodeError, RecursionError) as error:
            raise fault(f"the record cannot be read: {error}", path, number) from error
        yield number, record
