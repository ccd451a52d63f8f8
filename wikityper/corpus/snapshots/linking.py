"""Resolves a wiki's links through its redirects, and gives pages and links their Wikidata ids."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wikityper.common.arrays import repeated, spans
from wikityper.common.batches import batched, slices
from wikityper.common.errors import InputError
from wikityper.common.hashing import KeyIndex, hashes_of
from wikityper.corpus.article import normalise_title
from wikityper.corpus.io.tables import default_wiki
from wikityper.corpus.wikidata.id_files import read_id_rows

MAX_REDIRECT_HOPS = 4
_SLICE = 1 << 16
ID_TABLE = pa.schema(
    [("wiki", pa.string()), ("page_id", pa.int64())]
    + [(name, pa.string()) for name in ("title", "qid", "same_as")]
)
REDIRECTS = pa.schema([("title", pa.string()), ("target", pa.string())])


def title_keys(titles: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return hashes_of(chain.from_iterable(part.to_pylist() for part in slices(titles, _SLICE)))


def load_id_table(
    files: Sequence[Path], wikis: Collection[str], wanted: Collection[str]
) -> pa.Table:
    """The rows of id tables about the `wanted` wikis. `wikis` are those of the workspace."""
    batches = []
    for file in files:
        default = default_wiki(file, wikis)
        for rows in batched(read_id_rows(file, wikis), _SLICE):
            if default is None and any(row.wiki is None for row in rows):
                cause = "there are several wikis: add a wiki column, or name the file after one"
                raise InputError(cause, file)
            kept = [row._replace(wiki=row.wiki or default) for row in rows]
            columns = list(zip(*(row for row in kept if row.wiki in wanted), strict=True))
            batches += [pa.record_batch(columns, schema=ID_TABLE)] if columns else []
    return pa.Table.from_batches(batches, ID_TABLE)


def redirects_in(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The redirects that stored articles list."""
    for batch in batches:
        targets = batch["title"].take(pc.list_parent_indices(batch["redirects"]))
        yield pa.record_batch([batch["redirects"].flatten(), targets], schema=REDIRECTS)


class _Lookup:
    """A map from integer keys to the strings that are not null. The first of a key wins."""

    def __init__(self, keys: np.ndarray, values: pa.ChunkedArray):
        known = values.is_valid().to_numpy()
        self._index = KeyIndex(keys[known])
        self._values = values.drop_null().combine_chunks()

    def __call__(self, keys: np.ndarray) -> pa.Array:
        rows = self._index.find(keys)
        return self._values.take(pa.array(rows, mask=rows < 0))


class _IdColumn:
    """One column of the id tables, by page id or else by title."""

    def __init__(self, id_table: pa.Table, titles: np.ndarray, column: str, shared: np.ndarray):
        """The `shared` titles belong to several pages, so they identify none."""
        unique = ~np.isin(titles, shared)
        self.by_id = _Lookup(id_table["page_id"].fill_null(-1).to_numpy(), id_table[column])
        self.by_title = _Lookup(titles[unique], id_table[column].filter(unique))

    def __call__(self, page_ids: np.ndarray, titles: np.ndarray) -> pa.Array:
        return pc.coalesce(self.by_id(page_ids), self.by_title(titles))


class Linker:
    """Fills in the fields of articles that depend on the whole wiki."""

    def __init__(
        self, pages: Iterable[pa.Table], redirects: pa.Table, id_table: pa.Table, capitalised: bool
    ):
        """`pages` have the page_id, title and qid of every article."""
        id_titles = hashes_of(
            normalise_title(title or "", capitalised)
            for batch in id_table.to_batches()
            for title in batch["title"].to_pylist()
        )
        keys, ids, stated = [], [], []
        for table in pages:
            keys.append(title_keys(table["title"]))
            ids.append(table["page_id"].to_numpy())
            stated += table["qid"].chunks
        titles = np.concatenate(keys)
        shared = titles[repeated(titles)]
        self._qid = _IdColumn(id_table, id_titles, "qid", shared)
        self._same_as = _IdColumn(id_table, id_titles, "same_as", shared)
        listed = self._qid(np.concatenate(ids), titles)
        self._own_qid = _Lookup(titles, pc.coalesce(pa.chunked_array(stated, pa.string()), listed))

        # Follow each redirect to the end of its chain. An article hides a redirect of its title.
        self._redirects = redirects.combine_chunks()
        sources, rows = np.unique(title_keys(redirects["title"]), return_index=True)
        live = KeyIndex(titles).find(sources) < 0
        self._sources, rows = KeyIndex(sources[live]), rows[live]
        targets, ends = title_keys(redirects["target"]), rows
        for _ in range(MAX_REDIRECT_HOPS):
            onward = self._sources.find(targets[ends])
            ends = np.where(onward < 0, ends, rows[onward])
        self._ends = np.append(ends, -1)  # for each source, the row with its final target
        order = np.argsort(targets[ends], kind="stable")
        self._targets, self._rows_by_target = targets[ends][order], rows[order]

    def _target(self, titles: np.ndarray) -> pa.Array:
        rows = self._ends[self._sources.find(titles)]
        return self._redirects["target"].take(pa.array(rows, mask=rows < 0)).combine_chunks()

    def link(self, articles: pa.Table) -> pa.Table:
        ids, titles = articles["page_id"].to_numpy(), title_keys(articles["title"])
        links = articles["links"].combine_chunks()
        written = links.flatten().dictionary_encode()
        written_keys = title_keys(written.dictionary)
        redirected, keys = self._target(written_keys), written_keys.copy()
        targets = pc.coalesce(redirected, written.dictionary)
        keys[redirected.is_valid().to_numpy(zero_copy_only=False)] = title_keys(
            redirected.drop_null()
        )
        qids = pc.coalesce(
            self._own_qid(keys), self._qid.by_title(keys), self._qid.by_title(written_keys), ""
        )
        lengths = links.value_lengths().to_numpy()
        filled = {
            "qid": pc.coalesce(articles["qid"], self._qid(ids, titles)),
            "same_as": pc.coalesce(self._same_as(ids, titles), articles["same_as"]),
            "links": _lists(targets.take(written.indices), lengths),
            "link_qids": _lists(qids.take(written.indices), lengths),
            "redirects": self._redirects_to(titles),
        }
        columns = [filled.get(name, articles[name]) for name in articles.column_names]
        return pa.table(columns, schema=articles.schema)

    def _redirects_to(self, titles: np.ndarray) -> pa.Array:
        firsts = np.searchsorted(self._targets, titles, "left")
        counts = np.searchsorted(self._targets, titles, "right") - firsts
        rows = self._rows_by_target[spans(firsts, counts)]
        return _lists(self._redirects["title"].take(rows).combine_chunks(), counts)


def _lists(values: pa.Array, lengths: np.ndarray) -> pa.Array:
    offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values)
