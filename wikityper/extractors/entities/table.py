"""Entity vectors in a safetensors file, which is written and read without being held in memory."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from wikityper.common.files import atomic
from wikityper.common.hashing import KeyIndex
from wikityper.store.features import Features

MAX_DIMENSIONS = 4096
BLOCK_ROWS = 4096
_HEADER_BYTES = 504  # after its 8-byte length, so that the tensors start at byte 512


class Block(NamedTuple):
    keys: np.ndarray  # hashes of the entities' names
    vectors: np.ndarray


def in_blocks(keys: np.ndarray, vectors: np.ndarray) -> Iterator[Block]:
    for start in range(0, len(keys), BLOCK_ROWS):
        yield Block(keys[start : start + BLOCK_ROWS], vectors[start : start + BLOCK_ROWS])


def write_table(path: Path, blocks: Iterable[Block]) -> None:
    """Write block by block, and the header last: the safetensors library needs whole tensors."""
    keys, width = [np.empty(0, np.uint64)], 0
    with atomic(path) as draft, draft.open("wb") as file:
        file.seek(8 + _HEADER_BYTES)
        for block in blocks:
            file.write(block.vectors.astype("<f2").tobytes())
            keys.append(block.keys)
            width = block.vectors.shape[1]
        count = file.write(np.concatenate(keys).astype("<u8").data) // 8
        split = 2 * count * width
        header = {
            "vectors": {"dtype": "F16", "shape": [count, width], "data_offsets": [0, split]},
            "keys": {"dtype": "U64", "shape": [count], "data_offsets": [split, split + 8 * count]},
        }
        file.seek(0)
        file.write(_HEADER_BYTES.to_bytes(8, "little"))
        file.write(json.dumps(header).ljust(_HEADER_BYTES).encode())


class VectorTable:
    def __init__(self, path: Path):
        with safe_open(path, "numpy") as tensors:
            self.index = KeyIndex(tensors.get_tensor("keys"))
            self.width: int = tensors.get_slice("vectors").get_shape()[1]
        self._file = path.open("rb")

    def means(self, rows: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
        """For each of `count` owners, the mean of its distinct rows, scaled to length 1.

        A row of -1 is passed over, and an owner without rows gets zeros.
        """
        pairs = np.unique((owners * len(self.index) + rows)[rows >= 0])
        sums = np.zeros((count, self.width))
        for start in range(0, len(pairs), BLOCK_ROWS):
            owners, rows = np.divmod(pairs[start : start + BLOCK_ROWS], len(self.index))
            owners, firsts = np.unique(owners, return_index=True)
            sums[owners] += np.add.reduceat(self._read(rows).astype(float), firsts)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-12)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        # Mapped anew each time: a lasting map would come to hold the whole table in memory.
        shape = len(self.index), self.width
        return np.memmap(self._file, "<f2", "r", 8 + _HEADER_BYTES, shape)[rows]

    def close(self) -> None:
        self._file.close()


def features(means: list[np.ndarray]) -> Features:
    """Means side by side. A row is present when any of its entities had a vector."""
    vectors = np.hstack(means)
    if not vectors.shape[1]:  # the tables are empty, and a stored row needs a width
        return Features.absent(len(vectors), 1)
    return Features.dense(vectors, np.count_nonzero(vectors, 1) > 0)
