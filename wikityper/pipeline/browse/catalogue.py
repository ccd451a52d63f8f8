"""The typed articles of a workspace, one at a time."""

import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wikityper.corpus.article import Article, from_batch, normalise_title
from wikityper.corpus.corpus import Corpus, open_corpus
from wikityper.pipeline.browse.titles import Kind, Name, TitleIndex
from wikityper.pipeline.workspace import Workspace

Prediction = dict[str, Any]  # a row of predictions/<wiki>.parquet


class PageKey(NamedTuple):
    wiki: str
    page_id: int


class PageFile:
    """A Parquet file sorted by page id. Held open, it stays readable if a run replaces it."""

    def __init__(self, path: Path):
        self._file, self._lock = pq.ParquetFile(path, pre_buffer=False), threading.Lock()
        self.size: int = self._file.metadata.num_rows
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        column = self._file.schema.names.index("page_id")
        self._firsts = [group.column(column).statistics.min for group in groups]

    def groups(self, fields: Sequence[str]) -> Iterator[pa.Table]:
        return (self._read(group, fields) for group in range(len(self._firsts)))

    def row(self, page_id: int, fields: Sequence[str] | None = None) -> pa.Table:
        """The page's row, or an empty table."""
        group = max(0, bisect_right(self._firsts, page_id) - 1)
        table = self._read(group, fields and sorted({"page_id", *fields}))
        return table.filter(pc.equal(table["page_id"], page_id))

    def _read(self, group: int, fields: Sequence[str] | None) -> pa.Table:
        with self._lock:
            return self._file.read_row_group(group, fields, use_threads=False)


class Catalogue:
    """The articles and predictions as they were when it was opened."""

    def __init__(self, workspace: Workspace):
        files = {file.stem: file for file in workspace.predictions.glob("*.parquet")}
        self.corpus = Corpus(
            (n, wiki) for n, wiki in open_corpus(workspace.corpus).items() if n in files
        )
        self._articles = {name: PageFile(wiki.path) for name, wiki in self.corpus.items()}
        self.predictions = {name: PageFile(files[name]) for name in self.corpus}
        self._titles = TitleIndex(name for wiki in self.corpus for name in self._names(wiki))

    def prediction(self, page: PageKey) -> Prediction | None:
        file = self.predictions.get(page.wiki)
        return next(iter(file.row(page.page_id).to_pylist()), None) if file else None

    def article(self, page: PageKey, fields: Iterable[str]) -> Article | None:
        file = self._articles.get(page.wiki)
        rows = from_batch(file.row(page.page_id, ["wiki", "title", *fields])) if file else []
        return next(iter(rows), None)

    def titled(self, title: str, wiki: str | None) -> list[Prediction]:
        """The pages of this title, or those that it redirects to."""

        def is_meant(name: Name) -> bool:
            wanted = normalise_title(title, self.corpus[name.wiki].snapshot.capitalised)
            return name.kind != Kind.QID and name.text == wanted and wiki in (None, name.wiki)

        return self._pages(filter(is_meant, self._titles.like(title)))

    def of_entity(self, qid: str, wiki: str | None) -> list[Prediction]:
        names = self._titles.like(qid)
        return self._pages(n for n in names if n.kind == Kind.QID and wiki in (None, n.wiki))

    def search(self, text: str, wiki: str | None, limit: int) -> list[Prediction]:
        return self._pages(self._titles.search(text, wiki, limit), limit)

    def _pages(self, names: Iterable[Name], limit: int | None = None) -> list[Prediction]:
        firsts: dict[PageKey, Name] = {}
        for name in names:
            firsts.setdefault(PageKey(name.wiki, name.page_id), name)
        return [
            found | {"redirect": name.text if name.kind == Kind.REDIRECT else None}
            for page, name in list(firsts.items())[:limit]
            if (found := self.prediction(page))
        ]

    def _names(self, wiki: str) -> Iterator[Name]:
        for table in self.predictions[wiki].groups(["page_id", "title", "qid"]):
            for page_id, title, qid in zip(*table.to_pydict().values(), strict=True):
                yield Name(title, Kind.TITLE.value, wiki, page_id)
                if qid:
                    yield Name(qid, Kind.QID.value, wiki, page_id)
        for table in self._articles[wiki].groups(["page_id", "redirects"]):
            for page_id, titles in zip(*table.to_pydict().values(), strict=True):
                yield from (Name(title, Kind.REDIRECT.value, wiki, page_id) for title in titles)
