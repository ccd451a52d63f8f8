"""The `relations` aspect: the statements about the article's own Wikidata item, as hashed terms."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from wikityper.common.arrays import spans
from wikityper.common.hashing import KeyIndex, hashes_of, mix
from wikityper.common.settings import Settings
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.extractors.base import Extractor, FitData
from wikityper.extractors.entities.item import Item
from wikityper.extractors.entities.keys import row_hashes, sample, union
from wikityper.extractors.entities.transe import hashed_triples
from wikityper.extractors.lexical.terms import stored_terms
from wikityper.store.features import Features

TABLE = "statements.safetensors"
MAX_TERMS = 512


class Relations(Extractor[Settings, Item]):
    """Which relations an item has says more about its type than a vector of it can hold."""

    name = "relations"
    costly = False
    settings_type = Settings
    fields = Item._fields

    def read(self, article: Article, media: Media) -> Item | None:
        return Item.of(article)

    def basis(self, data: FitData) -> np.ndarray:
        return sample(map(row_hashes, hashed_triples(data)))

    def fit(self, data: FitData, folder: Path) -> None:
        items = union(keys for triples in hashed_triples(data) for keys in triples[::2])

        def pairs() -> Iterator[np.ndarray]:
            for heads, relations, tails in hashed_triples(data):
                for subjects, terms in (
                    (heads, stored_terms(relations, group=0)),
                    (tails, stored_terms(relations, group=0, salt=1)),
                    (heads, stored_terms(mix(relations) + tails, group=1)),
                ):
                    yield (np.searchsorted(items, subjects) << 32 | terms).astype(np.uint64)

        ordered = union(pairs())
        starts = np.searchsorted(ordered, np.arange(len(items) + 1, dtype=np.uint64) << 32)
        save_file(
            {"items": items, "starts": starts, "terms": ordered.astype(np.int32)}, folder / TABLE
        )

    def load(self, folder: Path | None) -> None:
        assert folder
        table = load_file(folder / TABLE)
        self._items, self._starts = KeyIndex(table["items"]), table["starts"]
        self._terms = table["terms"]

    def encode(self, inputs: Sequence[Item]) -> Features:
        rows = self._items.find(hashes_of(item.qid for item in inputs))
        starts = self._starts[rows]
        counts = np.where(rows < 0, 0, self._starts[rows + 1] - starts).clip(max=MAX_TERMS)
        return Features.ragged(self._terms[spans(starts, counts)], counts, counts > 0)
