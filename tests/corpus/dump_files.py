"""Small dumps of each format, and ways to read them whole."""

import csv
import gzip
import io
import json
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.corpus.article import SCHEMA, from_batch
from wikityper.corpus.dumps import Dump, find_dumps, read_dump
from wikityper.corpus.io.stream import IncompleteDump
from wikityper.corpus.snapshots import SnapshotBuilder
from wikityper.corpus.snapshots.linking import load_id_table


def page(number, title, text):
    revision = f"<revision><id>{number}0</id><text>{text}</text></revision>"
    return f"<page><title>{title}</title><id>{number}</id>{revision}</page>\n"


def xml(*pages, head=""):
    return f"<mediawiki>\n{head}{''.join(pages)}</mediawiki>".encode()


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def cirrus(*documents):
    indexes = ({"index": {"_type": "page", "_id": str(n + 1)}} for n in range(len(documents)))
    return b"".join(map(lines, indexes, documents))


def enterprise(number, title, html, wiki="enwiki", **fields):
    record = {"name": title, "identifier": number, "is_part_of": {"identifier": wiki}}
    return lines(record | {"article_body": {"html": html}} | fields)


def tarred(files, **options):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", **options) as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class Read(NamedTuple):
    dump: Dump
    articles: list
    redirects: list
    skipped: list
    cut: bool

    @property
    def pages(self):
        return [(article.title, article.text) for article in self.articles]


def read(path, content=None):
    dumps = find_dumps([path if content is None else saved(path, content)])
    articles, redirects, skipped, cut = [], [], [], False
    try:
        for dump in dumps:
            for chunk in read_dump(dump):
                articles += from_batch(chunk.articles)
                redirects += chunk.redirects
                skipped += chunk.skipped
    except IncompleteDump:
        cut = True
    return Read(dumps[0], articles, redirects, skipped, cut)


def build(*files, stored=None, ids=(), into=None, **options):
    folder = Path(tempfile.mkdtemp(dir=into or files[0].parent))
    builder = SnapshotBuilder(folder, lambda wiki: load_id_table(ids, [wiki], [wiki]), **options)
    return builder.build_newest(find_dumps(files), stored)


def articles(wiki):
    return {a.page_id: a for batch in wiki.articles(SCHEMA.names, 100) for a in batch}


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([("title", "text"), *rows])
    return text.getvalue().encode()


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


WRITERS = {
    "jsonl": lambda rows: lines(*({"title": title, "text": text} for title, text in rows)),
    "csv": table,
    "semicolons": lambda rows: table(rows, delimiter=";"),
    "tsv": lambda rows: table(rows, delimiter="\t"),
    "csv.gz": lambda rows: gzip.compress(table(rows)),
    "zip": lambda rows: zipped({"docs.csv": table(rows), "README.md": "Mine."}),
    "parquet": lambda rows: parquet(title=[row[0] for row in rows], text=[row[1] for row in rows]),
}
