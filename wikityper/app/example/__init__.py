"""The model-written example wiki that `wikityper demo` runs on."""

import json
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path

from wikityper.app.example.dumps import dump
from wikityper.app.example.pictures import draw_picture
from wikityper.app.example.source import LANGUAGES, Entity, Split, read_entities
from wikityper.common.files import write_bytes

# Japanese has no training labels, to show them carrying over from the other wikis.
LABELLED: dict[Split, tuple[str, ...]] = {"train": ("en", "de"), "test": LANGUAGES}


def write_example(folder: Path) -> None:
    """Write dumps, ids, triples, labels and pictures, always the same.

    A file that is already right is not touched, so that a second demo reuses the first one's work.
    """
    for name, content in _contents(read_entities()):
        path = folder / name
        if not (path.is_file() and path.read_bytes() == content):
            write_bytes(path, content)


def _contents(entities: dict[str, Entity]) -> Iterator[tuple[str, bytes]]:
    yield "README.md", (files(__package__) / "README.md").read_bytes()
    yield "ids.tsv", _lines(_ids(entities))
    yield "triples.tsv", _lines(_triples(entities))
    for language in LANGUAGES:
        yield f"dumps/{language}wiki-20260101-pages-articles.xml", dump(language, entities).encode()
    for split, languages in LABELLED.items():
        for language in languages:
            labels = _labels(entities, split, language)
            yield f"labels/{split}/{language}_ENEW_LIST.json", _lines(labels)
    for entity in entities.values():
        if entity.picture:
            yield f"pictures/{entity.picture}", draw_picture(entity.kind.scene, seed=entity.name)


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _ids(entities: dict[str, Entity]) -> Iterator[str]:
    yield "wiki\ttitle\ten_title\tqid"
    for language in LANGUAGES:
        for entity in entities.values():
            if title := entity.title(language):
                yield f"{language}wiki\t{title}\t{entity.name}\t{entity.entry.qid}"


def _triples(entities: dict[str, Entity]) -> Iterator[str]:
    for entity in entities.values():
        for relation, names in entity.entry.facts.items():
            for name in names:
                head, tail = entity.entry.qid, entities[name].entry.qid
                if head and tail:
                    yield f"{head}\t{relation}\t{tail}"


def _labels(entities: dict[str, Entity], split: Split, language: str) -> Iterator[str]:
    for entity in entities.values():
        if entity.split == split and (title := entity.title(language)):
            types = [{"ENE_id": key, "ENE_name": name} for key, name in entity.kind.types.items()]
            record = {"pageid": entity.page_id(language), "title": title, "ENEs": types}
            yield json.dumps(record, ensure_ascii=False)
