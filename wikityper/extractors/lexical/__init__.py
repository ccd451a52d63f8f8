"""The `lexical` aspect: hashed words of an article, with its links, categories and templates."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import NonNegativeInt

from wikityper.common.settings import Settings
from wikityper.corpus.article import Article, distinct
from wikityper.corpus.media import Media
from wikityper.extractors.base import Extractor
from wikityper.extractors.lexical.terms import characters, names, pack, words
from wikityper.store.features import Features

OPENING_WORDS = 40
OPENING_CHARACTERS = 200
MAX_NAMES = 200
WORD_GROUPS = (1, 3, 4, 5, 6)  # those of `terms_of` that hold no character n-grams


class LexicalSettings(Settings):
    max_characters: NonNegativeInt = 6000
    hide_templates: bool = False


class LexicalInput(NamedTuple):
    title: str
    text: str
    links: list[str]
    categories: list[str]
    templates: list[str]


class Lexical(Extractor[LexicalSettings, LexicalInput]):
    """Learns nothing itself: the classifier weighs the terms, so new labels cost no features."""

    name = "lexical"
    costly = False
    settings_type = LexicalSettings
    fields = LexicalInput._fields
    input_settings = frozenset({"hide_templates"})

    def read(self, article: Article, media: Media) -> LexicalInput:
        templates = [] if self.settings.hide_templates else article.templates
        lists = article.links, article.categories, templates
        text = article.text[: self.settings.max_characters]
        return LexicalInput(article.title, text, *(distinct(items)[:MAX_NAMES] for items in lists))

    def encode(self, inputs: Sequence[LexicalInput]) -> Features:
        return terms_of(inputs)


def terms_of(inputs: Sequence[LexicalInput]) -> Features:
    """The base model's weights are for these very terms: a change here means teaching it anew."""
    titles = [page.title for page in inputs]
    title, body = words(titles), words([page.text for page in inputs])
    opening = body.first(OPENING_WORDS)
    categories = [page.categories for page in inputs]
    groups = [
        [title, title.last(), characters(titles).grams(3)],
        [opening, opening.grams(2)],
        [characters([page.text[:OPENING_CHARACTERS] for page in inputs]).grams(4)],
        [body],
        [names([page.links for page in inputs])],
        [names(categories), words([" ".join(items) for items in categories])],
        [names([page.templates for page in inputs])],
    ]
    return pack(groups, len(inputs))
