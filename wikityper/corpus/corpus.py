"""The articles of several wikis: one Parquet file each, sorted by page id."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.common.errors import InputError
from wikityper.common.parquet import row_groups
from wikityper.corpus.article import Article, from_batch

METADATA_KEY = b"wikityper"
ROWS_PER_BATCH = 2048


class Snapshot(msgspec.Struct, frozen=True):
    """What a wiki's file was made from. It lives in the file's footer, so the two always agree."""

    wiki: str
    language: str
    date: str
    capitalised: bool
    partial: bool
    sources: str  # a digest of the dumps and of how they were read
    ids_digest: str = msgspec.field(default="", name="ties")  # of the id tables
    archive: str | None = None  # the ZIM file that holds its pictures
    skipped: list[str] = []  # the records that could not be read

    @property
    def version(self) -> str:
        return self.sources + self.ids_digest


class Wiki:
    def __init__(self, path: Path):
        self.path = path
        try:
            footer = pq.read_metadata(path)
            self.snapshot = msgspec.json.decode(footer.metadata[METADATA_KEY], type=Snapshot)
        except (pa.ArrowInvalid, KeyError) as error:
            raise InputError("the file is damaged; delete it and run again", path) from error
        self.size: int = footer.num_rows

    def batches(
        self, fields: Sequence[str] | None = None, chosen: np.ndarray | None = None
    ) -> Iterator[pa.RecordBatch]:
        """All articles or the chosen ones."""
        for table in row_groups(self.path, fields, chosen):
            yield from table.to_batches(ROWS_PER_BATCH)

    def articles(
        self, fields: Sequence[str], size: int, chosen: np.ndarray | None = None
    ) -> Iterator[list[Article]]:
        """All articles or the chosen ones, at most `size` at a time, with only these fields."""
        for batch in self.batches(fields, chosen):
            for first in range(0, len(batch), size):
                yield from_batch(batch.slice(first, size))

    def column(self, field: str) -> pa.ChunkedArray:
        return pq.read_table(self.path, columns=[field])[field]


Corpus = dict[str, Wiki]


class Rows:
    """Pages by their row, counting through every wiki in turn."""

    def __init__(self, corpus: Corpus):
        self._ids = {name: wiki.column("page_id").to_numpy() for name, wiki in corpus.items()}
        starts = np.cumsum([0, *(wiki.size for wiki in corpus.values())]).tolist()
        self._starts: dict[str, int] = dict(zip(corpus, starts, strict=False))

    def find(self, wiki: str, page_ids: np.ndarray) -> np.ndarray:
        """-1 for a page that is not in the corpus."""
        if wiki not in self._ids:
            return np.full(len(page_ids), -1)
        known = self._ids[wiki]
        places = np.searchsorted(known, page_ids) % len(known)
        return np.where(known[places] == page_ids, places + self._starts[wiki], -1)

    def page(self, row: int) -> tuple[str, int]:
        """Its wiki and page id."""
        wiki = next(name for name, start in reversed(self._starts.items()) if start <= row)
        return wiki, int(self._ids[wiki][row - self._starts[wiki]])


def open_corpus(*folders: Path) -> Corpus:
    """The wikis in these folders, by name. A later folder's wiki hides an earlier one's."""
    files: Iterable[Path] = (file for folder in folders for file in folder.glob("*.parquet"))
    return {name: Wiki(file) for name, file in sorted({f.stem: f for f in files}.items())}


def articles_in(
    corpus: Corpus, fields: Sequence[str], size: int, chosen: np.ndarray | None = None
) -> Iterator[list[Article]]:
    """Like `Wiki.articles`, over every wiki in turn."""
    end = 0
    for wiki in corpus.values():
        start, end = end, end + wiki.size
        yield from wiki.articles(fields, size, None if chosen is None else chosen[start:end])


def languages_in(corpus: Corpus) -> np.ndarray:
    """Of each page of each wiki in turn. The strings are shared, so a page takes eight bytes."""
    columns = (wiki.column("language").combine_chunks() for wiki in corpus.values())
    coded = [column.dictionary_encode() for column in columns]
    return np.concatenate(
        [np.array(each.dictionary.to_pylist(), object)[each.indices.to_numpy()] for each in coded]
    )
