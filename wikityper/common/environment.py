"""Environment variables that are set only for a while, so that the host keeps its own."""

import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_lock = threading.Lock()
_open_blocks: Counter[str] = Counter()
_originals: dict[str, str | None] = {}


@contextmanager
def temporary_environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set variables for the block. None only restores one, for a library that sets it meanwhile.

    Runs in several threads can overlap, so a variable is restored when its last block ends.
    """
    with _lock:
        for name, value in values.items():
            _originals.setdefault(name, os.environ.get(name))
            _open_blocks[name] += 1
            if value is not None:
                os.environ[name] = value
    try:
        yield
    finally:
        with _lock:
            for name in values:
                _open_blocks[name] -= 1
                if _open_blocks[name]:
                    continue
                if (original := _originals.pop(name)) is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = original


def unless_set(defaults: Mapping[str, str]) -> dict[str, str]:
    """The defaults, but with the user's own value where there is one."""
    return {name: os.environ.get(name, value) for name, value in defaults.items()}
