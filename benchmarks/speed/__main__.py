"""Time wikityper beside its peers: `python -m benchmarks.speed DATA WORK [PART...]`."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.speed import measure
from benchmarks.speed.timing import table

PARTS = ("readers", "encoder", "screenshots", "commands", "cascade", "service")
GPU = "gpu"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", help=f"{GPU}, or of {', '.join(PARTS)} (the default)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {*PARTS, GPU}:
        parser.error(f"there is no part {min(unknown)!r}")
    data, work = arguments.data.absolute(), arguments.work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts or PARTS:
        # A process each, so that one part's threads and memory do not slow the next.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(table(process.submit(measure, part, data, work).result()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
