"""Taking things a batch at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Protocol, Self, TypeVar


class _Sliceable(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> Self: ...


T = TypeVar("T")
S = TypeVar("S", bound=_Sliceable)


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Like `itertools.batched`, which Python 3.11 lacks, but in lists."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def slices(items: S, size: int) -> Iterator[S]:
    """A list, an array or a table in parts of its own kind."""
    return (items[start : start + size] for start in range(0, len(items), size))
