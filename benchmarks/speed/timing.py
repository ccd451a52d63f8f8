"""One measurement, and a table of them."""

import time
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

PRODUCT = "wikityper"


class Timing(NamedTuple):
    stage: str
    system: str
    items: int
    seconds: float
    unit: str = "articles"
    note: str = ""

    @property
    def rate(self) -> float:
        return self.items / self.seconds


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def table(timings: Sequence[Timing]) -> str:
    """Markdown, with how many times faster wikityper is than each other system of a stage."""
    lines = ["| Stage | System | Seconds | Rate | Lead | Note |", "| --- " * 6 + "|"]
    for stage, group in groupby(timings, lambda timing: timing.stage):
        rows = list(group)
        ours = next((row.rate for row in rows if row.system == PRODUCT), None)
        for row in rows:
            lead = f"{ours / row.rate:.1f}×" if ours and row.system != PRODUCT else ""
            rate = f"{row.rate:,.1f} {row.unit}/s"
            lines.append(
                f"| {stage} | {row.system} | {row.seconds:.2f} | {rate} | {lead} | {row.note} |"
            )
    return "\n".join(lines)
