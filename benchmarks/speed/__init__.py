"""The parts of `python -m benchmarks.speed`, a module each."""

from importlib import import_module
from pathlib import Path

from benchmarks.speed.timing import Timing


def measure(part: str, data: Path, work: Path) -> list[Timing]:
    return import_module(f"benchmarks.speed.{part}").measure(data, work)
