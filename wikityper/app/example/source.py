"""The example's entities, read from one TOML file per kind of thing."""

import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Literal

import msgspec

from wikityper.common.hashing import hash_of
from wikityper.corpus.article import normalise_title

LANGUAGES = ("en", "de", "ja")
TRAIN_SHARE, TEST_SHARE = 0.65, 0.2

Split = Literal["train", "test", "unlabelled"]


class Entry(msgspec.Struct, forbid_unknown_fields=True):
    """One entity's table, whose key is its English title. Small tables are keyed by language."""

    en: str
    de: str | None = None
    ja: str | None = None
    qid: str = ""
    titles: dict[str, str] = {}  # only where the title is not the article's bold words
    redirects: dict[str, str] = {}
    facts: dict[str, list[str]] = {}  # Wikidata property: English titles


class Kind(msgspec.Struct, forbid_unknown_fields=True):
    """One file: entities and what they have in common."""

    types: dict[str, str]  # ENE v8 id: name
    scene: str
    category: dict[str, str]
    entities: dict[str, Entry]
    infobox: dict[str, str] = {}


class Entity(msgspec.Struct):
    name: str  # the English title
    number: int
    split: Split
    kind: Kind
    entry: Entry

    @property
    def picture(self) -> str | None:
        stem = "-".join(re.findall(r"[A-Za-z0-9]+", self.name))
        return f"{stem}.png" if self.number % 3 else None

    def text(self, language: str) -> str | None:
        return getattr(self.entry, language)

    def title(self, language: str) -> str | None:
        """The title of the article, or None where that wiki lacks one."""
        if language == "en":
            return self.name
        text = self.text(language)
        return text and self.entry.titles.get(language, normalise_title(text.split("'''")[1]))

    def page_id(self, language: str) -> int:
        """Differs between wikis, as real ids do, and leaves the next id for a redirect."""
        return 1000 * (LANGUAGES.index(language) + 1) + 2 * self.number


def read_entities() -> dict[str, Entity]:
    """Every entity by its English title."""
    entities: dict[str, Entity] = {}
    for file in sorted((files(__package__) / "entities").iterdir(), key=lambda file: file.name):
        kind = msgspec.toml.decode(file.read_bytes(), type=Kind)
        for name, split in _splits(kind):
            entities[name] = Entity(name, len(entities), split, kind, kind.entities[name])
    return entities


def _splits(kind: Kind) -> Iterator[tuple[str, Split]]:
    """Each kind is split on its own, so that every type is both trained and tested."""
    names = sorted(kind.entities, key=hash_of)
    test_end = round(TEST_SHARE * len(names))
    train_end = test_end + round(TRAIN_SHARE * len(names))
    for rank, name in enumerate(names):
        yield name, "test" if rank < test_end else "train" if rank < train_end else "unlabelled"
