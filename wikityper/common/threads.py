"""Work on threads, a bounded way ahead of whoever takes the results."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_USABLE = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
CORES = min(_USABLE or 1, 16)  # more would wait for the one thread that takes their results


def in_order(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Generator[Result, None, None]:
    """Like `pool.map`, but lazy; shuts the pool down.

    It works up to `ahead` items ahead, starting from one, so that taking only the first is cheap.
    An exception from `items` is raised only after the results before it.
    """
    pending: deque[Future[Result]] = deque()
    source, lead, fault = iter(items), 1, None
    try:
        while True:
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception as error:
                fault = error
                break
            pending.append(pool.submit(work, item))
            if len(pending) >= lead:
                yield pending.popleft().result()
                lead = min(lead + 1, ahead)
        while pending:
            yield pending.popleft().result()
        if fault:
            raise fault
    finally:
        pool.shutdown(cancel_futures=True)
