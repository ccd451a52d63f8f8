"""Files inside archives, and the limit on how far anything may expand.

A member has a path as if its archive were a folder: `minimum_de.zip/de_ENEW_LIST.json`.
"""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from isal.igzip_lib import IsalError

from wikityper.common.errors import InputError

MAX_EXPANSION = 300  # text compresses to about a fifth
FREE_BYTES = 64 * 2**20  # any file may expand this far, however small it is
MAX_MEMBERS = 10_000
READ_ERRORS = cast(  # isal's stubs mistype its error
    tuple[type[Exception], ...],
    (OSError, IsalError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, EOFError),
)
# zipfile raises these for passwords, unknown methods and bad names.
_OPEN_ERRORS: tuple[type[Exception], ...] = (*READ_ERRORS, RuntimeError, ValueError)
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_DATA = re.compile(r"\.(json|jsonl|ndjson|csv|tsv|xml(-\w+)?|parquet)(\.gz|\.bz2)?$", re.IGNORECASE)


def is_zip(path: Path) -> bool:
    if on_disk(path) != path:
        return False
    with opened(path) as file:
        return file.read(4) in _ZIP_MAGIC


def names_in_zip(path: Path) -> list[str]:
    with _as_input_error(path), zipfile.ZipFile(path) as zipped:
        return zipped.namelist()


def member_paths(path: Path, names: list[str]) -> list[Path]:
    """The paths of the data files among an archive's `names`, sorted."""
    if len(names) > MAX_MEMBERS:
        raise InputError(f"the archive holds over {MAX_MEMBERS:,} files", path)
    found = [member_path(path, name) for name in sorted(filter(is_data, names))]
    if len(set(found)) < len(found):
        raise InputError("the archive holds two files of one name", path)
    if not found:
        raise InputError("the archive holds no JSON, CSV, TSV, XML or Parquet file", path)
    return found


def is_data(name: str) -> bool:
    """False for the notes, licences and macOS metadata that archives also hold."""
    return bool(_DATA.search(name)) and not re.search(r"(^|/)(\.[^./]|__MACOSX/)", name)


def member_path(archive: Path, name: str) -> Path:
    """Without "..", so that `on_disk` finds the archive among the path's parents."""
    return archive.joinpath(*(part for part in re.split(r"[/\\:]", name) if part != ".."))


def on_disk(path: Path) -> Path:
    """The archive that holds a member, else the path itself."""
    return path if path.exists() else next(filter(Path.is_file, path.parents), path)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The stored bytes of a file, or of a member of a zip."""
    archive = on_disk(path)
    if archive == path:
        with _as_input_error(path):
            file: IO[bytes] = path.open("rb")
    else:
        with _as_input_error(path), zipfile.ZipFile(archive) as zipped:
            info = next(i for i in zipped.infolist() if member_path(archive, i.filename) == path)
            check_expansion(info.file_size, info.compress_size, path)
            file = zipped.open(info.filename)  # keeps the archive open by itself
    with file:
        yield file


def check_expansion(expanded: int, stored: int, path: Path) -> None:
    if expanded > FREE_BYTES + MAX_EXPANSION * stored:
        raise InputError(f"the content expands over the limit of {MAX_EXPANSION} times", path)


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except _OPEN_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"the archive is cut off or damaged: {error}"
        raise InputError(f"the file cannot be read ({cause})", path) from error
