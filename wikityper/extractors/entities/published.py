"""Streaming readers of the vectors that BigGraph and Wikipedia2Vec publish."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
from isal.igzip_lib import IsalError

from wikityper.common.errors import InputError
from wikityper.common.files import decompress
from wikityper.common.hashing import KeyIndex, hashes_of
from wikityper.common.progress import note, progress
from wikityper.corpus.io.text_files import MAX_LINE, fault, read_lines
from wikityper.extractors.entities.table import BLOCK_ROWS, MAX_DIMENSIONS, Block, in_blocks

_LARGEST = float(np.finfo(np.float16).max)
_COUNTS = re.compile(r"(\d{1,12})(?:[ \t]\d+){1,2}\s*")
_ITEM = re.compile(r"(?:<http://www\.wikidata\.org/entity/)?(Q\d+)>?(?:\t|\Z)")
# Wikipedia2Vec's own format has a tab after the title; word2vec's has underscores in it.
_ENTITY = re.compile(r"ENTITY/([^\t]+(?=\t)|[^ ]+)")
_PAIRED = re.compile(r"(.*)(?:names\.json|vectors\.npy)(?:\.gz|\.bz2)?")
_WHOLE_NAMES = re.compile(rb'(?:\s*+"(?:[^"\\]++|\\.)*+"\s*+,)*+')


def read_wikipedia2vec(path: Path) -> Iterator[Block]:
    """Every entity's vector, by title."""
    return _read_text(path, _ENTITY, "ENTITY/Title", lambda keys: np.ones(len(keys), bool))


def unpickle_wikipedia2vec(path: Path) -> Iterator[Block]:
    """The entities of a model that the package saved. This runs whatever code the file holds."""
    from wikipedia2vec import Wikipedia2Vec

    try:
        model = Wikipedia2Vec.load(str(path))
    except Exception as error:  # a pickle can fail in any way
        raise InputError(f"this is not a Wikipedia2Vec model ({error!r})", path) from error
    return entity_vectors(model)


def entity_vectors(model: Any) -> Iterator[Block]:
    """The entities of a `Wikipedia2Vec` object, by title."""
    entities = sorted(model.dictionary.entities(), key=lambda entity: entity.index)
    keys = hashes_of(entity.title for entity in entities)
    return in_blocks(keys, model.syn0[model.dictionary.entity_offset :])


def read_biggraph(path: Path, needed: KeyIndex) -> Iterator[Block]:
    """The vectors of the needed items, by Wikidata id."""
    files = biggraph_files(path)
    if len(files) == 2:
        return _read_array(files[0], files[1], needed)
    example = "<http://www.wikidata.org/entity/Q42> and a tab"
    return _read_text(path, _ITEM, example, lambda keys: needed.find(keys) >= 0)


def biggraph_files(path: Path) -> list[Path]:
    """The TSV; or the names and the array, of which `path` is either one."""
    if not {".json", ".npy"} & set(path.suffixes):
        return [path]
    paired = _PAIRED.fullmatch(path.name)
    files = []
    for ending in ("names.json", "vectors.npy"):
        name = (paired[1] if paired else path.name.partition(".")[0] + "_") + ending
        choices = [path.with_name(name + packing) for packing in ("", ".gz", ".bz2")]
        found = path if path in choices else next(filter(Path.exists, choices), None)
        if not found:
            cause = f"names and vectors come as two files in one folder, and {name} is not there"
            raise InputError(cause, path)
        files.append(found)
    return files


def _read_text(
    path: Path, key: re.Pattern[str], example: str, wanted: Callable[[np.ndarray], np.ndarray]
) -> Iterator[Block]:
    rows = _entity_rows(path, key)
    first = next(rows, None)
    if not first:
        raise InputError(f"no line starts with an entity's name, such as {example}", path)
    width = len(first[2].split())
    if not 0 < width <= MAX_DIMENSIONS:
        raise fault(f"expected 1 to {MAX_DIMENSIONS} numbers after the name", path, first[0])
    rows = chain([first], rows)
    while batch := list(islice(rows, BLOCK_ROWS // 4)):
        keys = hashes_of(name for _, name, _ in batch)
        chosen = np.flatnonzero(wanted(keys))
        if not len(chosen):
            continue
        vectors = _numbers([batch[index][2] for index in chosen], width)
        if vectors is None:
            line = next(batch[i][0] for i in chosen if _numbers([batch[i][2]], width) is None)
            raise fault(f"expected {width} numbers, each within ±{_LARGEST:.0f}", path, line)
        yield Block(keys[chosen], vectors)


def _entity_rows(path: Path, key: re.Pattern[str]) -> Iterator[tuple[int, str, str]]:
    """The line number, the name and the rest of each line that holds an entity."""
    lines = read_lines(path)
    first = next(lines, "")
    counts = _COUNTS.fullmatch(first)
    stated = int(counts[1]) if counts else 0
    with progress(path.name, stated or None, "rows") as bar:
        for number, line in enumerate(chain([first], lines), 1):
            if named := key.match(line):
                yield number, named[1].replace("_", " "), line[named.end() :]
            if number % BLOCK_ROWS == 0:
                bar.update(BLOCK_ROWS)
    if number <= stated:
        note(f"{path}: the file has {number - 1:,} of the {stated:,} rows that it announces")


def _numbers(lines: list[str], width: int) -> np.ndarray | None:
    if not all(map(str.strip, lines)):
        return None
    try:
        vectors = np.loadtxt(lines, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return vectors if vectors.shape[1] == width and _in_range(vectors) else None


def _in_range(vectors: np.ndarray) -> bool:
    return bool((np.abs(vectors) <= _LARGEST).all())


def _read_array(names_file: Path, array_file: Path, needed: KeyIndex) -> Iterator[Block]:
    names = chain.from_iterable(_names(names_file))
    with _content(array_file) as content:
        count, width, dtype = _array_header(content, array_file)
        mismatch = InputError(f"expected {count:,} names, as in {array_file.name}", names_file)
        with progress(array_file.name, count, "rows") as bar:
            for start in range(0, count, BLOCK_ROWS):
                size = min(BLOCK_ROWS, count - start)
                place = f"rows {start + 1:,} to {start + size:,}"
                keys = hashes_of(item and item[1] for item in map(_ITEM.match, islice(names, size)))
                raw = content.read(size * width * dtype.itemsize)
                if len(keys) < size:
                    raise mismatch
                if len(raw) < size * width * dtype.itemsize:
                    raise InputError("the file is cut off", array_file, place)
                chosen = needed.find(keys) >= 0
                vectors = np.frombuffer(raw, dtype).reshape(size, width)[chosen]
                if not _in_range(vectors):
                    raise InputError(f"expected numbers within ±{_LARGEST:.0f}", array_file, place)
                yield Block(keys[chosen], vectors)
                bar.update(size)
    if next(names, None) is not None:
        raise mismatch


def _array_header(content: IO[bytes], path: Path) -> tuple[int, int, np.dtype]:
    npy = np.lib.format
    try:
        short = npy.read_magic(content) == (1, 0)
        read = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
        shape, by_column, dtype = read(content)
    except ValueError as error:
        raise InputError("this is not a NumPy array file", path) from error
    if len(shape) != 2 or by_column or dtype.kind != "f" or not 0 < shape[1] <= MAX_DIMENSIONS:
        raise InputError(f"expected rows of 1 to {MAX_DIMENSIONS} floats, in C order", path)
    return shape[0], shape[1], dtype


def _names(path: Path) -> Iterable[list[str]]:
    """The strings of a JSON list that may be too large for memory."""
    decode = msgspec.json.Decoder(list[str]).decode
    cause = f"expected a JSON list of names, each under {MAX_LINE:,} bytes"
    with _content(path) as content:
        rest = content.read(MAX_LINE).lstrip()
        if not rest.startswith(b"["):
            raise InputError(cause, path)
        rest = rest[1:]
        try:
            while len(rest) <= 2 * MAX_LINE and (block := content.read(MAX_LINE)):
                whole = _WHOLE_NAMES.match(rest)
                end = whole.end() if whole else 0
                yield decode(b"[%b]" % rest[:end].removesuffix(b","))
                rest = rest[end:] + block
            yield decode(b"[" + rest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(cause, path, f"before byte {content.tell():,}") from error


@contextmanager
def _content(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as raw, decompress(raw) as content:
            yield content
    except (OSError, EOFError, IsalError) as error:  # type: ignore[misc]  # isal's stub errs
        raise InputError(f"the file cannot be read ({error})", path) from error
