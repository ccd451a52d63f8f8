"""The Wikipedia2Vec vectors of one wiki's titles, and the Wikidata ids that lead to them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wikityper.common.hashing import KeyIndex
from wikityper.corpus.article import SCHEMA
from wikityper.extractors.base import FitData
from wikityper.extractors.entities.keys import keys_of
from wikityper.extractors.entities.wikipedia2vec.process import TrainingSpec, Wikipedia2VecSettings

PAGE_FIELDS = ("title", "text", "links", "anchors")


def train_titles(data: FitData, wiki: str, table: Path, settings: Wikipedia2VecSettings) -> None:
    pages = data.scratch / "pages.arrow"
    with pa.ipc.new_file(pages, pa.schema(map(SCHEMA.field, PAGE_FIELDS))) as writer:
        for batch in data.articles(PAGE_FIELDS, wiki):
            columns = {name: batch[name] for name in PAGE_FIELDS}
            if settings.max_characters:
                columns["text"] = pc.utf8_slice_codeunits(batch["text"], 0, settings.max_characters)
            writer.write(pa.record_batch(columns))
    TrainingSpec(
        settings=settings, seed=data.seed, articles=data.wikis[wiki], pages=pages, table=table
    ).run()


def known_ids(data: FitData, wiki: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Keys of Wikidata ids and of the titles that they have in `wiki`, most reliable first."""
    prefix = f"{wiki}:"
    if wiki in data.wikis:
        for batch in data.articles(["qid", "title"], wiki):
            yield _pairs(batch["qid"], batch["title"])
    for batch in data.ids(wiki):
        yield _pairs(batch["qid"], batch["title"])
    for batch in data.articles(["qid", "same_as"]):
        batch = batch.filter(pc.starts_with(batch["same_as"], prefix))
        yield _pairs(batch["qid"], pc.utf8_slice_codeunits(batch["same_as"], len(prefix)))
    if wiki in data.wikis:
        for batch in data.articles(["link_qids", "links"], wiki):
            lengths = [pc.list_value_length(column) for column in batch.columns]
            batch = batch.filter(pc.equal(*lengths))
            yield _pairs(pc.list_flatten(batch["link_qids"]), pc.list_flatten(batch["links"]))


def ids_of_rows(data: FitData, wiki: str, titles: KeyIndex) -> np.ndarray:
    """The key of the Wikidata id of each row of a table, or 0."""
    ids = np.zeros(len(titles), np.uint64)
    for qids, keys in known_ids(data, wiki):
        rows = titles.find(keys)
        rows, qids = rows[rows >= 0], qids[rows >= 0]
        new = ids[rows] == 0
        ids[rows[new]] = qids[new]
    return ids


def _pairs(qids: pa.Array, titles: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    known = pc.not_equal(qids, "")
    return keys_of(qids.filter(known)), keys_of(titles.filter(known))
