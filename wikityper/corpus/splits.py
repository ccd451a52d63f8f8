"""Spreads labels over each entity's pages, and splits the entities."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from wikityper.common.hashing import KeyIndex, hashes_of, mix
from wikityper.corpus.corpus import Corpus
from wikityper.corpus.labels import UNLABELLED, TypeSets


class Part(IntEnum):
    NONE = 0
    TRAIN = 1
    VALIDATION = 2


@dataclass(frozen=True)
class WikiLabels:
    """Columns beside a wiki's articles. Labels are codes of `Labels.sets`."""

    entities: np.ndarray
    known: np.ndarray  # the page's own training labels, or else its entity's
    own: np.ndarray  # whether they are its own
    part: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Labels:
    sets: list[tuple[int, ...]]
    wikis: dict[str, WikiLabels]

    def rows(self, part: Part) -> dict[str, np.ndarray]:
        return {name: np.flatnonzero(wiki.part == part) for name, wiki in self.wikis.items()}

    def count(self, part: Part) -> int:
        return sum(map(len, self.rows(part).values()))


def entities_of(corpus: Corpus) -> np.ndarray:
    """A hash for each page of each wiki in turn, equal for the pages of one entity."""
    own, linked, qids, known = [], [], [], []
    for name, wiki in corpus.items():
        for batch in wiki.batches(["title", "qid", "same_as"]):
            names = [f"{name}:{title}" for title in batch["title"].to_pylist()]
            links = zip(batch["same_as"].to_pylist(), names, strict=True)
            own.append(hashes_of(names))
            linked.append(hashes_of(link or page for link, page in links))
            qids.append(hashes_of(batch["qid"].to_pylist()))
            known.append(batch["qid"].is_valid().to_numpy(zero_copy_only=False))
    page, anchor, qid, has_qid = map(np.concatenate, (own, linked, qids, known))
    # Pages that link to each other take the first of their names.
    onward = KeyIndex(page).find(anchor)
    mutual = (onward >= 0) & (anchor[onward] == page)
    anchor = np.where(mutual, np.minimum(anchor, page), anchor)
    anchor = np.where((onward >= 0) & ~mutual, anchor[onward], anchor)
    sibling = np.append(np.flatnonzero(has_qid), -1)[KeyIndex(anchor[has_qid]).find(anchor)]
    return np.where(has_qid, qid, np.where(sibling >= 0, qid[sibling], anchor))


def split(
    corpus: Corpus,
    train: dict[str, np.ndarray],
    test: dict[str, np.ndarray],
    sets: TypeSets,
    validation_share: float,
    max_per_type: int,
) -> Labels:
    """An entity's part follows from its hash, so that it stays as labels come and go."""
    entities = entities_of(corpus)
    given, gold = (np.concatenate([labels[name] for name in corpus]) for labels in (train, test))
    distinct, entity = np.unique(entities, return_inverse=True)
    given[np.isin(entity, entity[gold != UNLABELLED])] = UNLABELLED
    own = given != UNLABELLED
    known = np.where(own, given, sets.unite(len(distinct), entity[own], given[own])[entity])

    rows = np.flatnonzero(known != UNLABELLED)
    rows = rows[_rank_in_group(known[rows], mix(entities[rows], 1)) < max_per_type]
    held = mix(entities[rows]) < np.uint64(validation_share * 2.0**64)
    # A type that only validation entities have could never be learnt.
    learnt = {type_ for code in np.unique(known[rows[~held]]) for type_ in sets.sets[code]}
    learnable = np.array([learnt.issuperset(types) for types in sets.sets])
    held &= ~np.isin(entity[rows], entity[rows[~learnable[known[rows]]]])
    part = np.zeros(len(entities), np.int8)
    part[rows] = np.where(held, Part.VALIDATION, Part.TRAIN)

    ends = np.cumsum([wiki.size for wiki in corpus.values()])[:-1]
    columns = (np.split(column, ends) for column in (entities, known, own, part, gold))
    wikis = {name: WikiLabels(*parts) for name, *parts in zip(corpus, *columns, strict=True)}
    return Labels(sets.sets, wikis)


def _rank_in_group(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    order = np.lexsort((keys, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
