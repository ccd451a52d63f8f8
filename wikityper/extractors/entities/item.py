"""The input of the aspects that read an article's own Wikidata item."""

from typing import NamedTuple

from wikityper.corpus.article import Article


class Item(NamedTuple):
    qid: str
    # Does not change the vector. It gives each wiki its own rows, stored in that wiki's order:
    # with shared rows, every batch of another wiki would read from all over the feature set.
    wiki: str = ""

    @classmethod
    def of(cls, article: Article) -> "Item | None":
        return cls(article.qid, article.wiki) if article.qid else None
