"""The articles of several wikis: one Parquet file each, sorted by page id."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.common.batches import slices
from wikityper.common.errors import InputError
from wikityper.common.parquet import row_groups
from wikityper.corpus.article import Article, from_batch

METADATA_KEY = b"wikityper"
ROWS_PER_BATCH = 2048
ARTICLES_PER_READ = 256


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
            yield from map(from_batch, slices(batch, size))

    def column(self, field: str) -> pa.ChunkedArray:
        return pq.read_table(self.path, columns=[field])[field]

    @cached_property
    def page_ids(self) -> np.ndarray:
        return self.column("page_id").to_numpy()

    def find(self, page_ids: np.ndarray) -> np.ndarray:
        """Each page's place in this wiki, or -1."""
        places = np.searchsorted(self.page_ids, page_ids) % self.size
        return np.where(self.page_ids[places] == page_ids, places, -1)


class Corpus(dict[str, Wiki]):
    """Wikis by name.

    A page's row is its place when all pages stand in one list: wiki after wiki, each by page id.
    Labels, keys and masks are arrays in that order. Rows change with each dump, so they are
    never saved as a page's name.
    """

    @property
    def sizes(self) -> dict[str, int]:
        return {name: wiki.size for name, wiki in self.items()}

    @property
    def size(self) -> int:
        return sum(self.sizes.values())

    @property
    def versions(self) -> dict[str, str]:
        return {name: wiki.snapshot.version for name, wiki in self.items()}

    @cached_property
    def starts(self) -> dict[str, int]:
        """Each wiki's first row."""
        return dict(zip(self, accumulate(self.sizes.values(), initial=0), strict=False))

    def by_wiki(self, column: np.ndarray) -> dict[str, np.ndarray]:
        """Each wiki's part of an array that has a value for every row."""
        return {name: column[start:][: self[name].size] for name, start in self.starts.items()}

    def find(self, wiki: str, page_ids: np.ndarray) -> np.ndarray:
        """Each page's row, or -1."""
        if wiki not in self:
            return np.full(len(page_ids), -1)
        places = self[wiki].find(page_ids)
        return np.where(places < 0, -1, places + self.starts[wiki])

    def wiki_numbers(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(list(self.starts.values()), rows, "right") - 1

    def page(self, row: int) -> tuple[str, int]:
        """Its wiki and page id."""
        wiki = next(name for name, start in reversed(self.starts.items()) if start <= row)
        return wiki, int(self[wiki].page_ids[row - self.starts[wiki]])

    def each_article(
        self, fields: Sequence[str], chosen: np.ndarray | None = None
    ) -> Iterator[Article]:
        return chain.from_iterable(self.articles(fields, ARTICLES_PER_READ, chosen))

    def articles(
        self, fields: Sequence[str], size: int, chosen: np.ndarray | None = None
    ) -> Iterator[list[Article]]:
        """Like `Wiki.articles`, in the order of the rows."""
        masks = {} if chosen is None else self.by_wiki(chosen)
        for name, wiki in self.items():
            yield from wiki.articles(fields, size, masks.get(name))

    def languages(self) -> np.ndarray:
        """Of each row. The strings are shared, so a page takes eight bytes."""
        coded = (w.column("language").combine_chunks().dictionary_encode() for w in self.values())
        return np.concatenate(
            [np.array(c.dictionary.to_pylist(), object)[c.indices.to_numpy()] for c in coded]
        )


def open_corpus(*folders: Path) -> Corpus:
    """The wikis in these folders. A later folder's wiki hides an earlier one's."""
    files = {file.stem: file for folder in folders for file in folder.glob("*.parquet")}
    return Corpus((name, Wiki(file)) for name, file in sorted(files.items()))
