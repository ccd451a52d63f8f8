"""What a list of matched senses covers of ENE v8."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from wikityper.corpus.taxonomy.mapping.lexicon import NOTHING, load_lexicon
from wikityper.corpus.taxonomy.mapping.matching import Match

SURE = 0.85
_NEAR = 0.15  # claims this close in confidence are told apart by their breadth
_ALL = 0.95  # parts that add up to this much are the whole leaf
_WIDEST = 1000.0
_MAX_WIDENING = 6  # leaves that a list may be taken to stand for, for each that it names


class Cover(NamedTuple):
    """Each has a value for each ENE node."""

    whole: np.ndarray  # the confidence that all of the leaf is covered
    breadth: np.ndarray  # how many leaves the phrase behind that claim covers
    part: np.ndarray  # how much of the leaf is covered, where it is not all


def cover_of(matches: list[Match]) -> Cover:
    lexicon = load_lexicon()
    best = {NOTHING: 0.0} | {m.sense: m.confidence for m in sorted(matches)}
    senses, counts = list(best), Counter(match.sense for match in matches)
    confidence = lexicon.confidence[senses] * np.array([*best.values()])[:, None]
    extent = lexicon.extent[senses]
    sizes = np.maximum((lexicon.confidence[senses] * extent).sum(axis=1, keepdims=True), 1)
    whole, breadth = _strongest(confidence * (extent == 1), sizes)
    # Phrases of one sense may be synonyms, or may add up, as "cave, glacier or desert" do.
    repeats = np.sqrt([counts[sense] for sense in senses])
    part = repeats @ (confidence * extent * (extent < 1) * (confidence >= 0.5))
    adds_up = part >= _ALL
    return Cover(np.where(adds_up, 1, whole), np.where(adds_up, 1, breadth), np.minimum(part, 1))


def united(*covers: Cover) -> Cover:
    wholes, breadths, parts = np.stack(covers, axis=1)
    return Cover(*_strongest(wholes, breadths), parts.max(axis=0))


def widened(cover: Cover, confidence: float) -> Cover:
    """Add the narrowest sense that includes a whole list: "mountain or lake" suggests islands."""
    lexicon = load_lexicon()
    named = ((cover.whole >= SURE) & (cover.breadth <= 2)) | (cover.part >= 0.1)
    if named.sum() < 2 or ((cover.whole >= SURE) & (cover.breadth > 2))[~named].sum() > named.sum():
        return cover  # no list, or one that says itself how wide it is
    holds = (lexicon.confidence >= 0.7) & (lexicon.extent == 1)
    sizes = np.where(holds[:, named].all(axis=1), holds.sum(axis=1), np.inf)
    if sizes.min() > _MAX_WIDENING * named.sum():
        return cover
    return united(cover, cover_of([Match(int(sizes.argmin()), confidence)]))


def _strongest(wholes: np.ndarray, breadths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    whole = wholes.max(axis=0)
    return whole, np.where((wholes > 0) & (wholes > whole - _NEAR), breadths, _WIDEST).min(axis=0)
