"""Time the dump readers beside other tools: `python -m benchmarks.readers DUMP...`."""

import argparse
import bz2
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

import mwparserfromhell
import mwxml

from wikityper.corpus.dumps import find_dumps, read_dump

Reader = Callable[[Path], int]  # reads a dump and counts its articles


def open_text(path: Path) -> IO[str]:
    """Open a dump as a user of the standard library would."""
    if path.suffix == ".gz":
        return gzip.open(path, "rt", encoding="utf-8")
    if path.suffix == ".bz2":
        return bz2.open(path, "rt", encoding="utf-8")
    return path.open(encoding="utf-8")


def wikityper(path: Path) -> int:
    return sum(len(chunk.articles) for dump in find_dumps([path]) for chunk in read_dump(dump))


def mwxml_and_mwparserfromhell(path: Path) -> int:
    """Text, links and templates: the nearest to what wikityper gives."""
    count = 0
    with open_text(path) as file:
        for page in mwxml.Dump.from_file(file):
            if page.namespace == 0 and not page.redirect:
                code = mwparserfromhell.parse(list(page)[-1].text or "")
                code.strip_code()
                code.filter_wikilinks()
                code.filter_templates()
                count += 1
    return count


def wikiextractor(path: Path) -> int:
    """Text and links on every core, without its slow expansion of templates."""
    command = [sys.executable, "-m", "wikiextractor.WikiExtractor", str(path.resolve())]
    options = ["--json", "--links", "--no-templates", "--quiet", f"--processes={os.cpu_count()}"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, *options, "--output", folder], check=True)
        return sum(file.read_bytes().count(b"\n") for file in Path(folder).glob("*/wiki_*"))


def json_loop(path: Path) -> int:
    """Decoding alone: no titles are normalised and no Arrow is built."""
    with open_text(path) as file:
        return sum(json.loads(line).get("namespace") == 0 for line in file)


def measure(reader: Reader, path: Path) -> tuple[float, float, int]:
    """Seconds on the clock, seconds of processor time with any children, and articles."""
    started, used = time.perf_counter(), sum(os.times()[:4])
    articles = reader(path)
    return time.perf_counter() - started, sum(os.times()[:4]) - used, articles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dumps", nargs="+", type=Path, help="XML or CirrusSearch dumps in UTF-8")
    parser.add_argument("--repeats", type=int, default=3, help="the quickest run counts")
    arguments = parser.parse_args()
    for path in arguments.dumps:
        with open_text(path) as file:
            is_xml = file.read(1) == "<"
        peers = [mwxml_and_mwparserfromhell, wikiextractor] if is_xml else [json_loop]
        readers: list[Reader] = [wikityper, *peers]
        # Taking turns spreads other load on the machine over all the readers.
        rounds = [[measure(reader, path) for reader in readers] for _ in range(arguments.repeats)]
        best = [min(runs) for runs in zip(*rounds, strict=True)]
        print(f"{path.name}\n  {'reader':28}{'articles':>10}{'seconds':>9}{'cpu':>8}{'ratio':>7}")
        for reader, (seconds, cpu, articles) in zip(readers, best, strict=True):
            ratio = seconds / best[0][0]
            print(f"  {reader.__name__:28}{articles:10,}{seconds:9.2f}{cpu:8.2f}{ratio:7.1f}")


if __name__ == "__main__":
    main()
