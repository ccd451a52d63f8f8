"""Finds pages by title, redirect or Wikidata id. The index is a temporary file, to spare memory."""

import re
import sqlite3
import threading
import unicodedata
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

CANDIDATES = 200  # a search ranks this many of each kind of match

_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0655]")
# Thai, Lao, Burmese, Khmer, kana and Han put no spaces between words, so each sign counts as one.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


class Kind(IntEnum):
    TITLE = 0
    QID = 1
    REDIRECT = 2


class Name(NamedTuple):
    text: str
    kind: int
    wiki: str
    page_id: int


class TitleIndex:
    def __init__(self, names: Iterable[Name]):
        self._lock = threading.Lock()
        self._database = database = sqlite3.connect("", check_same_thread=False)
        database.create_function("spaced", 1, _spaced)
        database.execute("CREATE TABLE names (key, text, kind, wiki, page_id)")
        # A space sets Wikidata ids apart, so that a search for "q" does not wade through them.
        rows = ((" " * (name.kind == Kind.QID) + _fold(name.text), *name) for name in names)
        database.executemany("INSERT INTO names VALUES (?, ?, ?, ?, ?)", rows)
        database.executescript(f"""
            CREATE INDEX by_key ON names (key);
            CREATE VIRTUAL TABLE words USING fts5 (key, content = '', columnsize = 0);
            INSERT INTO words (rowid, key)
                SELECT rowid, spaced(key) FROM names WHERE kind = {Kind.TITLE:d};
        """)

    def like(self, text: str) -> list[Name]:
        """The names that differ from this in case, accents and spacing at most."""
        return self._select("key IN (?1, ' ' || ?1) ORDER BY kind, wiki", _fold(text))

    def search(self, text: str, wiki: str | None, enough: int) -> list[Name]:
        """Names equal to the text, then those that start with it, then titles with its words."""
        key = _fold(text)
        if not key:
            return []
        rest = "(?3 IS NULL OR wiki = ?3)"
        starting = [name for name in self.like(text) if wiki in (None, name.wiki)] + self._select(
            f"key > ?1 AND key < ?2 AND {rest} ORDER BY key LIMIT {CANDIDATES}",
            *(key, key + "\U0010ffff", wiki),
        )
        starting.sort(key=lambda name: (_fold(name.text) != key, name.kind, len(name.text)))
        words = re.findall(r"[^\W_]+", key)
        if len(starting) >= enough or not words:
            return starting
        query = " ".join(f'"{_spaced(word)}"' for word in words) + "*"
        within = self._select(
            f"words MATCH ?1 AND {rest} LIMIT ?2",
            *(query, CANDIDATES, wiki),
            source="words CROSS JOIN names ON names.rowid = words.rowid",
        )
        return starting + sorted(within, key=lambda name: len(name.text))

    def _select(self, condition: str, *values: object, source: str = "names") -> list[Name]:
        statement = f"SELECT text, kind, wiki, page_id FROM {source} WHERE {condition}"
        with self._lock:
            return list(map(Name._make, self._database.execute(statement, values)))


def _fold(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return " ".join(text.replace("_", " ").split()).casefold()


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)
