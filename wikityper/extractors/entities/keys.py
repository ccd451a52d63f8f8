"""Sets of hashes, gathered from columns of any length."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wikityper.common.hashing import hashes_of, mix

SAMPLE_SIZE = 2**16


def keys_of(names: pa.Array) -> np.ndarray:
    """The hash of each string; a null counts as ""."""
    coded = pc.fill_null(names, "").dictionary_encode()
    return hashes_of(coded.dictionary.to_pylist())[coded.indices.to_numpy()]


def row_hashes(columns: Iterable[np.ndarray]) -> np.ndarray:
    combined = np.zeros(1, np.uint64)
    for column in columns:
        combined = mix(combined ^ column)
    return combined


def union(parts: Iterable[np.ndarray]) -> np.ndarray:
    """The distinct values, sorted, in memory that does not grow with their repeats."""
    held, waiting = [np.empty(0, np.uint64)], 0
    for part in parts:
        held.append(part)
        waiting += len(part)
        if waiting > len(held[0]):
            held, waiting = [_distinct(held)], 0
    return _distinct(held)


def sample(parts: Iterable[np.ndarray]) -> np.ndarray:
    """A bottom-k sample, whose share of changed hashes estimates that of the whole set."""
    kept = np.empty(0, np.uint64)
    for part in parts:
        kept = _distinct([kept, part])[:SAMPLE_SIZE]
    return kept


def _distinct(parts: list[np.ndarray]) -> np.ndarray:
    # np.unique builds a hash table, which takes several times the memory and time of a sort.
    values = np.concatenate(parts)
    values.sort()
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return values[first]
