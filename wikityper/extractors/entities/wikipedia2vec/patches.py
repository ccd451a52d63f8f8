"""Replacements for the parts of wikipedia2vec 2 that are slow, noisy, unseeded or can hang.

They change the package and NumPy for the whole process, so only `child` may use them.
"""

import ctypes
import multiprocessing
import os
import random
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
from wikipedia2vec import dictionary, mention_db, wikipedia2vec

SLOTS_PER_WORD = 100


def adapt_package(seed: int) -> None:
    wikipedia2vec.Wikipedia2Vec._build_unigram_neg_table = staticmethod(_negatives)
    wikipedia2vec._convert_np_array_to_shared_array_object = _share
    for module in (dictionary, mention_db, wikipedia2vec):
        module.tqdm, module.Pool = _bar, _Pool
    random.seed(seed)
    reseed = np.random.seed
    reseed(seed % 2**32)

    def seed_worker() -> None:
        """Where the package draws on the system's entropy, only parallel workers may."""
        if multiprocessing.parent_process():
            reseed()

    np.random.seed = seed_worker  # type: ignore[assignment]


def _negatives(items: Iterable[Any], power: float) -> np.ndarray:
    """The package fills 100 million slots one by one, however small the vocabulary."""
    indices, counts = np.array([(item.index, item.count) for item in items]).reshape(-1, 2).T
    weights = counts**power
    slots = np.ceil(weights / weights.sum() * len(weights) * SLOTS_PER_WORD)
    return np.repeat(indices.astype(np.int32), slots.astype(int))


def _share(values: np.ndarray) -> Any:
    """The package copies through a Python object for each number, at ten times the memory."""
    shared = multiprocessing.RawArray(ctypes.c_byte, values.nbytes)
    np.frombuffer(memoryview(shared), values.dtype)[:] = values.ravel()
    return wikipedia2vec.SharedArrayObject(shared, values.dtype, values.shape)


@contextmanager
def _bar(**options: object) -> Iterator[SimpleNamespace]:
    yield SimpleNamespace(update=lambda pages: os.write(sys.stdout.fileno(), b"\n" * pages))


class _Pool:
    """Fails when a worker dies, where `multiprocessing.Pool` waits for ever."""

    def __init__(self, size: int, initializer: Callable[..., None], initargs: tuple[Any, ...]):
        self._workers = None
        if size == 1:
            initializer(*initargs)
        else:
            self._workers = ProcessPoolExecutor(size, None, _start, (initializer, initargs))

    def imap_unordered(
        self, work: Callable[[Any], Any], items: Iterable[Any], chunksize: int
    ) -> Iterator[Any]:
        if self._workers:
            return self._workers.map(work, items, chunksize=chunksize)
        return map(work, items)

    def close(self) -> None:
        if self._workers:
            self._workers.shutdown(cancel_futures=True)


def _start(initializer: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    initializer(*arguments)
