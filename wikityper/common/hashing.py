"""64-bit content hashes, and look-up by them."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

_serialise = msgspec.msgpack.Encoder(order="deterministic").encode


def hash_of(value: object) -> int:
    """Hash strings, bytes, numbers and any nesting of them, the same on every machine."""
    return xxh3_64_intdigest(_serialise(value))


def digest(value: object) -> str:
    return f"{hash_of(value):016x}"


def digest_files(folder: Path, files: Iterable[Path]) -> str:
    """A digest of the content of these files, and of their names within the folder."""
    hashes = {}
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            content = hashlib.file_digest(file, xxh3_64)
        hashes[path.relative_to(folder).as_posix()] = content.hexdigest()
    return digest(hashes)


def hashes_of(values: Iterable[object]) -> np.ndarray:
    return np.fromiter(map(xxh3_64_intdigest, map(_serialise, values)), np.uint64)


def mix(hashes: np.ndarray, salt: int = 0) -> np.ndarray:
    """Scramble integers into evenly spread hashes (the SplitMix64 finaliser)."""
    mixed = hashes.astype(np.uint64) + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> 31)


def stable_sample(hashes: np.ndarray, count: int, salt: int = 0) -> np.ndarray:
    """The positions of up to `count` of them, in order. The choice lasts as others come and go."""
    return np.sort(np.argsort(mix(hashes, salt), kind="stable")[:count])


class KeyIndex:
    """Finds integer keys in an array, in 16 bytes a key where a dict would take 100."""

    def __init__(self, keys: np.ndarray):
        self._order = np.argsort(keys, kind="stable")
        self._sorted = keys[self._order]

    def __len__(self) -> int:
        return len(self._sorted)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The first position of each key, or -1."""
        if not len(self):
            return np.full(keys.shape, -1)
        slots = np.searchsorted(self._sorted, keys).clip(max=len(self) - 1)
        return np.where(self._sorted[slots] == keys, self._order[slots], -1)
