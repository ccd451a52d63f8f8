"""Finding users' files, and writing ours atomically, so that a crash leaves none half-written."""

import io
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from wikityper.common.compression import BlockReader, decompressed
from wikityper.common.errors import InputError

UNFINISHED = ".unfinished-"


def decompress(raw: IO[bytes]) -> IO[bytes]:
    """The content of an open gzip, bzip2 or plain file, as a file."""
    return io.BufferedReader(BlockReader(decompressed(raw)))


def files_in(paths: Iterable[Path]) -> list[Path]:
    """The given files and those below the given folders, hidden and marker files aside."""
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            inside = [
                file
                for file in sorted(path.rglob("*"))
                if file.is_file()
                and not file.name.startswith(("_", "~$"))
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
            ]
            if not inside:
                raise InputError("the folder holds no files", path)
            found += inside
        elif path.exists():
            found.append(path)
        else:
            raise InputError("no such file or folder", path)
    return list(dict.fromkeys(found))


def stamp(path: Path) -> tuple[str, int, int]:
    """What changes when a file does, without reading it."""
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a name to write a file under; it becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(UNFINISHED + uuid.uuid4().hex)
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill; it takes the place of `path` if the block ends well."""
    draft = path.with_name(UNFINISHED + uuid.uuid4().hex)
    draft.mkdir(parents=True)
    try:
        yield draft
        replace_folder(draft, path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def replace_folder(new: Path, path: Path) -> None:
    """After a crash between the two renames, `recover_folder` brings the old one back."""
    recover_folder(path)
    if path.exists():
        path.rename(_replaced(path))
    new.rename(path)
    shutil.rmtree(_replaced(path), ignore_errors=True)


def recover_folder(path: Path) -> None:
    if _replaced(path).exists() and not path.exists():
        _replaced(path).rename(path)
    shutil.rmtree(_replaced(path), ignore_errors=True)


def _replaced(path: Path) -> Path:
    return path.with_name(f".replaced-{path.name}")


def binary_stdout() -> IO[bytes]:
    """Under PYTHONUNBUFFERED, `sys.stdout.buffer` drops the rest of a write that a pause cuts."""
    sys.stdout.flush()
    return open(sys.stdout.fileno(), "wb", closefd=False)


def link_or_copy(source: Path | str, target: Path | str) -> None:
    """Give a file that never changes a second name, at no cost in disk where possible."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_json(path: Path, value: object) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(value, ensure_ascii=False, indent=2) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    """One of our own JSON files, or None when it is not there."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise InputError(f"the file is damaged ({error})", path) from error
