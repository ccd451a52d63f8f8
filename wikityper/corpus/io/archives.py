"""Files inside archives, and the limit on how far anything may expand.

A member has a path as if its archive were a folder: `minimum_de.zip/de_ENEW_LIST.json`.
"""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from isal.igzip_lib import IsalError

from wikityper.common.errors import InputError

MAX_EXPANSION = 300  # text packs to about a fifth
FREE_BYTES = 64 * 2**20  # so little is harmless, whatever it came from
MAX_MEMBERS = 10_000
READ_ERRORS = cast(  # isal's stubs mistype its error
    tuple[type[Exception], ...],
    (
        OSError,
        IsalError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        tarfile.TarError,
        EOFError,
    ),
)
# zipfile raises these for passwords, unknown methods and bad names.
_OPEN_ERRORS: tuple[type[Exception], ...] = (*READ_ERRORS, RuntimeError, ValueError)
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_TAR = re.compile(r"\.(tar(\.gz|\.bz2)?|tgz)$")
_DATA = re.compile(r"\.(json|jsonl|ndjson|csv|tsv|xml(-\w+)?|parquet)(\.gz|\.bz2)?$", re.IGNORECASE)


def is_zip(path: Path) -> bool:
    if on_disk(path) != path:
        return False
    with opened(path) as file:
        return file.read(4) in _ZIP_MAGIC


def members(path: Path) -> list[Path]:
    """The data files of a zip or tar archive, by name. Any other file is its own only member."""
    if is_zip(path):
        with _refusing(path), zipfile.ZipFile(path) as zipped:
            names = zipped.namelist()
    elif _TAR.search(path.name):
        with _refusing(path), tarfile.open(path) as tar:
            names = []
            for entry in tar:
                check_expansion(entry.offset_data + entry.size, path.stat().st_size, path)
                names += [entry.name] if entry.isfile() else []
    else:
        return [path]
    if len(names) > MAX_MEMBERS:
        raise InputError(f"the archive holds over {MAX_MEMBERS:,} files", path)
    found = [_inside(path, name) for name in sorted(filter(is_data, names))]
    if len(set(found)) < len(found):
        raise InputError("the archive holds two files of one name", path)
    if not found:
        raise InputError("the archive holds no JSON, CSV, TSV, XML or Parquet file", path)
    return found


def is_data(name: str) -> bool:
    """Archives also hold notes, licences and what macOS adds."""
    return bool(_DATA.search(name)) and not re.search(r"(^|/)(\.[^./]|__MACOSX/)", name)


def _inside(archive: Path, name: str) -> Path:
    """Members are never written out, but `on_disk` must still find the archive above them."""
    return archive.joinpath(*(part for part in re.split(r"[/\\:]", name) if part != ".."))


def on_disk(path: Path) -> Path:
    """The archive that holds a member, else the path itself."""
    return path if path.exists() else next(filter(Path.is_file, path.parents), path)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a file or a member."""
    archive = on_disk(path)
    if archive == path:
        with _refusing(path):
            file: IO[bytes] = path.open("rb")
        with file:
            yield file
    elif is_zip(archive):
        with _refusing(path), zipfile.ZipFile(archive) as zipped:
            info = next(i for i in zipped.infolist() if _inside(archive, i.filename) == path)
            check_expansion(info.file_size, info.compress_size, path)
            file = zipped.open(info.filename)  # keeps the archive open by itself
        with file:
            yield file
    else:
        with tarfile.open(archive) as tar:
            entry = next(e for e in tar if e.isfile() and _inside(archive, e.name) == path)
            yield cast(IO[bytes], tar.extractfile(entry))


def check_expansion(expanded: int, stored: int, path: Path) -> None:
    if expanded > FREE_BYTES + MAX_EXPANSION * stored:
        raise InputError(f"the content expands over the limit of {MAX_EXPANSION} times", path)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except _OPEN_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"the archive is cut off or damaged: {error}"
        raise InputError(f"the file cannot be read ({cause})", path) from error
