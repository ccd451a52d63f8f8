"""Every use of wikipedia2vec's private APIs. Check it before raising the package's upper bound."""

import ctypes
import multiprocessing
import os
import random
import re
import sys
import threading
from array import array
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
from wikipedia2vec import dictionary, mention_db, wikipedia2vec
from wikipedia2vec.dump_db import Paragraph, WikiLink
from wikipedia2vec.link_graph import LinkGraph

SLOTS_PER_WORD = 100
_QUALIFIER = re.compile(r" \(.*\)$")


class DumpDB:
    """Stands in for the package's `DumpDB`, reading titles, texts, links and anchors from Arrow.

    That avoids writing and parsing XML, and works for dumps that hold no wikitext.
    """

    uuid = dump_file = language = ""

    def __init__(self, path: Path):
        self._path = path
        self._table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        self._rows = {title: row for row, title in enumerate(self._table["title"].to_pylist())}

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return DumpDB, (self._path,)

    def page_size(self) -> int:
        return len(self._rows)

    def titles(self) -> Iterator[str]:
        return iter(self._rows)

    def redirects(self) -> list[tuple[str, str]]:
        return []  # links were resolved at ingest

    def links(self, title: str) -> list[str]:
        return self._table["links"][self._rows[title]].as_py()

    def get_paragraphs(self, title: str) -> list[Paragraph]:
        """The text, with each link placed at the next occurrence of its anchor.

        Links that are not in the text, such as an infobox's, count without having a context.
        """
        page = self._table.slice(self._rows[title], 1).to_pylist()[0]
        text, links = page["text"], page["links"]
        anchors = page["anchors"] if len(page["anchors"]) == len(links) else [""] * len(links)
        placed, unplaced, end = [], [], 0
        for target, anchor in zip(links, anchors, strict=True):
            words = anchor or _QUALIFIER.sub("", target)
            start = text.find(words, end)
            if start < 0:
                start = text.find(words)
            if start < 0:
                unplaced.append(WikiLink(target, "", 0, 0))
            else:
                end = start + len(words)
                placed.append(WikiLink(target, words, start, end))
        return [Paragraph(text, placed, True), Paragraph("", unplaced, False)]


def link_graph(pages: DumpDB, vocabulary: Any) -> LinkGraph:
    """Undirected, so that an entity without an article learns from those that link to it."""
    sources, targets = array("q"), array("q")
    for title in pages.titles():
        if (source := vocabulary.get_entity_index(title)) >= 0:
            found = [
                index
                for index in map(vocabulary.get_entity_index, pages.links(title))
                if index >= 0
            ]
            sources.extend([source] * len(found))
            targets.extend(found)
    size = len(vocabulary)
    starts, ends = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    starts, ends = np.divmod(np.unique(starts * size + ends), size)
    offsets = np.searchsorted(starts, np.arange(vocabulary.entity_offset, size + 1))
    return LinkGraph(
        vocabulary, ends.astype(np.int32), offsets.astype(np.int32), {"dictionary": vocabulary.uuid}
    )


def patch_package(seed: int) -> None:
    """Replace the parts that are slow, noisy, unseeded or can hang.

    This changes the package and NumPy for the whole process, so only the training child calls it.
    """
    wikipedia2vec.Wikipedia2Vec._build_unigram_neg_table = staticmethod(_negative_table)
    wikipedia2vec._convert_np_array_to_shared_array_object = _shared_array
    for module in (dictionary, mention_db, wikipedia2vec):
        module.tqdm, module.Pool = _progress_bar, _Pool
    random.seed(seed)
    reseed = np.random.seed
    reseed(seed % 2**32)

    def seed_worker() -> None:
        """The package reseeds at random. Only parallel workers may, so one worker repeats."""
        if multiprocessing.parent_process():
            reseed()

    np.random.seed = seed_worker  # type: ignore[assignment]


def _negative_table(items: Iterable[Any], power: float) -> np.ndarray:
    """The package fills 100 million slots one by one, however small the vocabulary."""
    indices, counts = np.array([(item.index, item.count) for item in items]).reshape(-1, 2).T
    weights = counts**power
    slots = np.ceil(weights / weights.sum() * len(weights) * SLOTS_PER_WORD)
    return np.repeat(indices.astype(np.int32), slots.astype(int))


def _shared_array(values: np.ndarray) -> Any:
    """The package copies through a Python object for each number, at ten times the memory."""
    shared = multiprocessing.RawArray(ctypes.c_byte, values.nbytes)
    np.frombuffer(memoryview(shared), values.dtype)[:] = values.ravel()
    return wikipedia2vec.SharedArrayObject(shared, values.dtype, values.shape)


@contextmanager
def _progress_bar(**options: object) -> Iterator[SimpleNamespace]:
    yield SimpleNamespace(update=lambda pages: os.write(sys.stdout.fileno(), b"\n" * pages))


class _Pool:
    """Fails when a worker dies, where `multiprocessing.Pool` waits for ever."""

    def __init__(self, size: int, initializer: Callable[..., None], initargs: tuple[Any, ...]):
        self._workers = None
        if size == 1:
            initializer(*initargs)
        else:
            self._workers = ProcessPoolExecutor(size, None, _start_worker, (initializer, initargs))

    def imap_unordered(
        self, work: Callable[[Any], Any], items: Iterable[Any], chunksize: int
    ) -> Iterator[Any]:
        if self._workers:
            return self._workers.map(work, items, chunksize=chunksize)
        return map(work, items)

    def close(self) -> None:
        if self._workers:
            self._workers.shutdown(cancel_futures=True)


def _start_worker(initializer: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    initializer(*arguments)
