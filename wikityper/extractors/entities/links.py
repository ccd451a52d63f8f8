"""The `links` aspect (Ousia): the mean vectors of the entities that the article links to."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from wikityper.common.errors import InputError
from wikityper.common.files import read_json, write_json
from wikityper.common.hashing import KeyIndex, hashes_of
from wikityper.common.progress import note
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.extractors.base import Extractor, FitData
from wikityper.extractors.entities.items import DEFAULT, ITEMS, ItemVectors
from wikityper.extractors.entities.keys import row_hashes, sample
from wikityper.extractors.entities.published import read_wikipedia2vec, unpickle_wikipedia2vec
from wikityper.extractors.entities.table import MAX_DIMENSIONS, VectorTable, features, write_table
from wikityper.extractors.entities.titles import ids_of_rows, known_ids, train_titles
from wikityper.extractors.entities.transe import Training
from wikityper.extractors.entities.wikipedia2vec.process import (
    Wikipedia2VecSettings,
    require_package,
)
from wikityper.store.features import Features

TITLES = "titles.safetensors"
IDS = "ids.safetensors"
WIKI = "wiki.json"
_WIKI_IN_NAME = re.compile(r"[a-z][a-z_]*?wiki(?=[-_.])")


class LinksSettings(Wikipedia2VecSettings):
    vectors: Path | None = None
    allow_pickle: bool = False
    wiki: str | None = None
    train: bool | Literal["auto"] = "auto"
    # TransE, as in `graph`
    graph_vectors: Path | None = None
    graph_dimensions: int = Field(DEFAULT.dimensions, ge=1, le=MAX_DIMENSIONS)
    graph_epochs: int = Field(DEFAULT.epochs, ge=1)
    graph_learning_rate: float = Field(DEFAULT.learning_rate, gt=0, le=1)


class Linked(NamedTuple):
    wiki: str
    targets: list[tuple[str, str]]  # title and Wikidata id


class Links(Extractor[LinksSettings, Linked]):
    name = "links"
    costly = False
    settings_type = LinksSettings
    fields = ("wiki", "links", "link_qids")

    _tables: tuple[VectorTable, ...] = ()

    @property
    def chunk_size(self) -> int:
        return 4096

    def read(self, article: Article, media: Media) -> Linked | None:
        targets = sorted(set(zip_longest(article.links, article.link_qids, fillvalue="")))
        return Linked(article.wiki, targets) if targets else None

    def identity(self) -> dict[str, Any]:
        if self.settings.vectors and self.settings.train is True:
            raise InputError("set links.vectors or links.train=true, not both")
        return {}

    def check_installed(self, has_triples: bool) -> None:
        """Refuse before ingest if `fit` is sure to need the wikipedia2vec package and lacks it."""
        settings = self.settings
        if settings.vectors:
            needed = ".pkl" in settings.vectors.suffixes
        elif settings.train == "auto":
            needed = not (has_triples or settings.graph_vectors)
        else:
            needed = settings.train
        if needed:
            require_package()

    def basis(self, data: FitData) -> np.ndarray:
        wiki = self._wiki(data)
        parts = [self._items.basis(data)]
        if self.settings.vectors:
            parts.append(sample(map(row_hashes, known_ids(data, wiki))))
        elif self._trains(data):
            batches = data.articles(["title", "links"], wiki)
            parts.append(sample(hashes_of(batch.to_pylist()) for batch in batches))
        return np.concatenate(parts)

    def fit(self, data: FitData, folder: Path) -> None:
        wiki = self._wiki(data)
        if self.settings.vectors and wiki not in data.wikis:
            note(
                f"links: the vectors go by the titles of {wiki}, which is not in the workspace; "
                "if a wiki here has the same titles, name it with --set links.wiki=NAME"
            )
        self._save_titles(data, wiki, folder / TITLES)
        titles = VectorTable(folder / TITLES)
        titles.close()
        ids = ids_of_rows(data, wiki, titles.index) if titles.width else np.empty(0, np.uint64)
        save_file({"ids": ids}, folder / IDS)
        write_json(folder / WIKI, wiki)
        self._items.save(data, folder)

    def load(self, folder: Path | None) -> None:
        assert folder
        self._tables = VectorTable(folder / TITLES), VectorTable(folder / ITEMS)
        self._ids = KeyIndex(load_file(folder / IDS)["ids"])
        self._own_wikis = read_json(folder / WIKI), ""

    def encode(self, inputs: Sequence[Linked]) -> Features:
        titles, items = self._tables
        owners = np.repeat(np.arange(len(inputs)), [len(page.targets) for page in inputs])
        own = np.array([page.wiki in self._own_wikis for page in inputs], bool)[owners]
        names = hashes_of(title for page in inputs for title, _ in page.targets)
        qids = hashes_of(qid for page in inputs for _, qid in page.targets)
        by_title = np.where(own, titles.index.find(names), -1)
        rows = np.where(by_title >= 0, by_title, self._ids.find(qids))
        return features(
            [
                titles.means(rows, owners, len(inputs)),
                items.means(items.index.find(qids), owners, len(inputs)),
            ]
        )

    def close(self) -> None:
        for table in self._tables:
            table.close()

    @property
    def _items(self) -> ItemVectors:
        settings = self.settings
        training = Training(
            settings.graph_dimensions, settings.graph_epochs, settings.graph_learning_rate
        )
        return ItemVectors(settings.graph_vectors, training, "link_qids")

    def _wiki(self, data: FitData) -> str:
        """The wiki whose titles the Wikipedia2Vec vectors go by."""
        if self.settings.wiki:
            return self.settings.wiki
        if self.settings.vectors and (named := _WIKI_IN_NAME.match(self.settings.vectors.name)):
            return named[0]
        sizes = data.wikis
        return max(sorted(sizes), key=sizes.__getitem__, default="")

    def _trains(self, data: FitData) -> bool:
        wiki = self.settings.wiki
        wanted = (
            not self._items.usable(data) if self.settings.train == "auto" else self.settings.train
        )
        if wanted and wiki and wiki not in data.wikis:
            raise InputError(
                f"setting 'links.wiki': the workspace has no {wiki!r} to train on; "
                f"its wikis are {', '.join(data.wikis)}"
            )
        return wanted and any(data.wikis.values())

    def _save_titles(self, data: FitData, wiki: str, table: Path) -> None:
        settings = self.settings
        if settings.vectors and ".pkl" in settings.vectors.suffixes:
            if not settings.allow_pickle:
                raise InputError(
                    "a pickle runs code when it is loaded; pass the .txt file, or "
                    "--set links.allow_pickle=true if you trust this one",
                    settings.vectors,
                )
            require_package()
            write_table(table, unpickle_wikipedia2vec(settings.vectors))
        elif settings.vectors:
            write_table(table, read_wikipedia2vec(settings.vectors))
        elif self._trains(data):
            require_package()
            train_titles(data, wiki, table, settings)
        else:
            write_table(table, [])
