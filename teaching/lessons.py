"""The teaching examples: labelled pages of the pool, and model-written openings."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wikityper.common.hashing import hash_of
from wikityper.corpus.article import Article, from_batch
from wikityper.corpus.dumps import find_dumps, read_dump
from wikityper.corpus.io.tables import Table, has_column
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.extractors.basemodel.excerpt import Excerpt, excerpt_of

HERE = Path(__file__).parent
HELD_OUT_PERCENT = 4
# Held out entirely, to calibrate the scores of languages taught only by model-written examples.
CHECKED_LANGUAGES = ("fa", "fi", "hi", "no")


class Lesson(NamedTuple):
    excerpt: Excerpt
    types: tuple[int, ...]  # positions in ENE v8
    held_out: bool  # it calibrates the scores, and nothing else learns from it


def read_lessons(pool: Path) -> list[Lesson]:
    lessons = [
        Lesson(excerpt_of(article), types, _is_held_out(article))
        for article, types in labelled_articles(pool)
    ]
    for folder, held_out in (("examples", False), ("calibration", True)):
        lessons += [
            Lesson(excerpt_of(article), types, held_out)
            for article, types in written_articles(folder)
        ]
    return lessons


def labelled_articles(pool: Path) -> Iterator[tuple[Article, tuple[int, ...]]]:
    for dump in find_dumps(sorted(pool.iterdir())):
        types: dict[int, tuple[int, ...]] = {}
        for page_id, label in _rows(HERE / "labels" / f"{dump.wiki}.tsv", "page_id", "label"):
            types[int(page_id)] = (*types.get(int(page_id), ()), load_ene(8).find(label))
        for chunk in read_dump(dump):
            articles = from_batch(chunk.articles)
            yield from ((a, types[a.page_id]) for a in articles if a.page_id in types)


def written_articles(folder: str) -> Iterator[tuple[Article, tuple[int, ...]]]:
    for file in sorted((HERE / folder).glob("*.tsv")):
        for label, title, text, names in _rows(file, "label", "title", "text", "categories"):
            categories = list(filter(None, names.split("|")))
            article = Article(title=title, language=file.stem, text=text, categories=categories)
            yield article, tuple(map(load_ene(8).find, label.split("+")))


def _is_held_out(article: Article) -> bool:
    by_chance = hash_of([article.wiki, article.page_id]) % 100 < HELD_OUT_PERCENT
    return by_chance or article.language in CHECKED_LANGUAGES


def _rows(file: Path, *names: str) -> Iterator[list[str]]:
    table = Table(file, lambda cells: has_column(cells, "label"), "a header with the column label")
    columns = [table.column(name) for name in names]
    return ([row[column] for column in columns] for _, row in table)
