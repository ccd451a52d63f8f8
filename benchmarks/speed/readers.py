"""Time the dump readers beside other tools.

wikityper's time is all of ingest: reading, sorting by page id, resolving links and writing Parquet.
The peers neither sort nor resolve links.
"""

import bz2
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed import repeated_dumps
from benchmarks.speed.timing import Timing
from wikityper.corpus.article import SCHEMA
from wikityper.corpus.dumps import find_dumps
from wikityper.corpus.snapshots import SnapshotBuilder
from wikityper.corpus.snapshots.linking import ID_TABLE

Reader = Callable[[Path, Path], int]  # reads a dump into a folder, and counts its articles

LINES_PER_ROW_GROUP = 8192
PICTURE = re.compile(r"\[\[(?:File|Image):([^|\]]+)")


def open_text(path: Path) -> IO[str]:
    """Open a dump as a user of the standard library would."""
    return (gzip.open if path.suffix == ".gz" else bz2.open)(path, "rt", encoding="utf-8")


def wikityper(path: Path, folder: Path) -> int:
    builder = SnapshotBuilder(folder, lambda wiki: ID_TABLE.empty_table())
    return builder.build_newest(find_dumps([path]), None).size


def mwxml_and_mwparserfromhell(path: Path, folder: Path) -> int:
    """Text, links and templates, which it does not write anywhere."""
    import mwparserfromhell
    import mwxml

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


def wikiextractor(path: Path, folder: Path) -> int:
    """Text and links on every core, without its slow expansion of templates."""
    command = [sys.executable, "-m", "wikiextractor.WikiExtractor", str(path.resolve())]
    options = ["--json", "--links", "--no-templates", "--quiet", f"--processes={os.cpu_count()}"]
    subprocess.run([*command, *options, "--output", folder], check=True)
    return sum(file.read_bytes().count(b"\n") for file in folder.glob("*/wiki_*"))


def json_loop(path: Path, folder: Path) -> int:
    """The same columns with the same compression. Picture names come from file links only."""
    count = 0
    with (
        open_text(path) as file,
        pq.ParquetWriter(folder / "out", SCHEMA, compression="zstd", use_dictionary=False) as out,
    ):
        while records := [json.loads(line) for line in islice(file, LINES_PER_ROW_GROUP)]:
            rows = list(map(_row, records[::2], records[1::2]))
            out.write_table(pa.Table.from_pylist(rows, SCHEMA))
            count += len(rows)
    return count


def _row(index: dict, page: dict) -> dict:
    return {
        "wiki": page["wiki"],
        "page_id": int(index["index"]["_id"]),
        "title": page["title"],
        "language": page["language"],
        "revision": page.get("version"),
        "qid": page.get("wikibase_item"),
        "text": page["text"],
        "links": [link.replace("_", " ") for link in page["outgoing_link"]],
        "categories": page["category"],
        "templates": [name.partition(":")[2] for name in page["template"]],
        "pictures": PICTURE.findall(page.get("source_text", "")),
        "wikitext": page.get("source_text"),
        "redirects": [source["title"] for source in page.get("redirect", ())],
    }


def _timing(stage: str, system: str, reader: Reader, path: Path, work: Path) -> Timing:
    with tempfile.TemporaryDirectory(dir=work) as folder:
        started, used = time.perf_counter(), sum(os.times()[:4])
        articles = reader(path, Path(folder))
        seconds, cpu = time.perf_counter() - started, sum(os.times()[:4]) - used
    return Timing(stage, system, articles, seconds, note=f"{cpu:.1f} s of processor time")


def measure(data: Path, work: Path) -> list[Timing]:
    work.mkdir(parents=True, exist_ok=True)
    xml = {"mwxml + mwparserfromhell": mwxml_and_mwparserfromhell, "WikiExtractor": wikiextractor}
    cirrus = {"gzip + json + pyarrow": json_loop}
    cases = [
        ("XML dump, English Wikipedia", repeated_dumps.english_xml(data, work), xml),
        ("XML dump, little markup", next(data.glob("schools/*.xml.bz2")), xml),
        ("Cirrus dump, openings", repeated_dumps.openings(data, work), cirrus),
        ("Cirrus dump, whole articles", repeated_dumps.whole_articles(data, work), cirrus),
    ]
    return [
        _timing(stage, system, reader, path, work)
        for stage, path, peers in cases
        for system, reader in ({"wikityper": wikityper} | peers).items()
    ]
