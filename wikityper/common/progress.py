"""Progress bars and notes, on stderr."""

import sys

from tqdm import tqdm

LOG_INTERVAL_SECONDS = 30


def progress(name: str, total: int | None = None, unit: str = "articles") -> tqdm:
    """A bar with rate and time left. Quick steps show none, and a log gets few updates."""
    terminal = sys.stderr.isatty()
    return tqdm(
        desc=name,
        total=total,
        unit=unit if unit == "B" else f" {unit}",
        unit_scale=unit == "B",
        delay=0.5 if terminal else 2,
        mininterval=0.2 if terminal else LOG_INTERVAL_SECONDS,
        maxinterval=LOG_INTERVAL_SECONDS,
        leave=not terminal,
        dynamic_ncols=True,
    )


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
