"""Keeps devices and cores busy while a thread prepares their next work."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Generic, TypeVar

import torch

Part = TypeVar("Part")
Prepared = TypeVar("Prepared")
Result = TypeVar("Result")

_starting = threading.Lock()


def torch_pool(workers: int, threads_each: int) -> ThreadPoolExecutor:
    """Threads whose torch operations use so many threads each, whatever the others use."""
    pool, all_started = ThreadPoolExecutor(workers), threading.Barrier(workers)

    def start(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes the process's number
        all_started.wait()
        torch.set_num_threads(threads_each)

    with _starting:
        own = torch.get_num_threads()
        list(pool.map(start, range(workers)))
        torch.set_num_threads(own)  # the last call also sets what new threads start with
    return pool


class WorkerPool(Generic[Prepared, Result]):
    """Workers that take parts as they come free."""

    def __init__(self, workers: Sequence[Callable[[Prepared], Result]], cores: int):
        self._workers = workers
        self._preparing = ThreadPoolExecutor(1)
        self._computing = torch_pool(len(workers), max(1, cores // len(workers)))
        self._free: SimpleQueue[Callable[[Prepared], Result]] = SimpleQueue()
        for worker in workers:
            self._free.put(worker)

    def map(self, parts: Sequence[Part], prepare: Callable[[Part], Prepared]) -> list[Result]:
        """Each part's result, in order. A lone part is done on this thread, with all its cores."""
        if len(parts) == 1:
            return [self._workers[0](prepare(parts[0]))]
        prepared = [self._preparing.submit(prepare, part) for part in parts]
        return list(self._computing.map(self._compute, prepared))

    def _compute(self, prepared: Future[Prepared]) -> Result:
        worker = self._free.get()
        try:
            return worker(prepared.result())
        finally:
            self._free.put(worker)

    def close(self) -> None:
        self._computing.shutdown(cancel_futures=True)
        self._preparing.shutdown(cancel_futures=True)
