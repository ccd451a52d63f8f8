"""Finding the lexicon's senses for an item: by its spelling, its head noun or its embedding."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from wikityper.common.batches import slices
from wikityper.corpus.taxonomy.mapping.items import head_of
from wikityper.corpus.taxonomy.mapping.lexicon import load_lexicon
from wikityper.corpus.taxonomy.mapping.wording import key

MAX_EMBEDDED = 10_000  # items; later ones are matched by spelling alone
_BATCH = 512
_NEIGHBOURS = 6
_CROWD, _USUAL_CROWD_COSINE = 60, 0.62  # the sixtieth nearest phrase is seldom nearer than this
# Cosines from "unrelated" to "the same thing", and the confidence that they earn.
_COSINES, _CONFIDENCES = (0.5, 0.65, 0.8, 0.92), (0.0, 0.55, 0.88, 0.98)
_HEAD_CONFIDENCE = 0.9
_HEAD_MARGIN = 0.12  # of cosine, by which another phrase has to beat the head noun


class Match(NamedTuple):
    sense: int
    confidence: float
    qualified: bool = False  # the item is some narrower kind of this, as "old church" is


def exact_matches(text: str) -> list[Match]:
    return [Match(sense, 1.0) for sense in load_lexicon().senses.get(key(text), [])]


def find_matches(
    texts: Iterable[str], embed: Callable[[Sequence[str]], np.ndarray]
) -> dict[str, list[Match]]:
    """For each item, what it may mean. Of equally good matches, the first is the usual one."""
    matches = {text: exact_matches(text) for text in dict.fromkeys(texts)}
    heads = {text: head_of(text) or "" for text, exact in matches.items() if not exact}
    for text, head in heads.items():
        senses = (match.sense for match in exact_matches(head))
        matches[text] = [Match(sense, _HEAD_CONFIDENCE, qualified=True) for sense in senses]
    unknown = list(islice(heads, MAX_EMBEDDED))
    if not unknown:
        return matches
    phrases = load_lexicon().phrases
    vectors = embed(phrases)
    position = {key(phrase): n for n, phrase in enumerate(phrases)}
    for batch in slices(unknown, _BATCH):
        for text, cosines in zip(batch, embed(batch) @ vectors.T, strict=True):
            phrase = position.get(key(heads[text]))
            if not matches[text]:
                matches[text] = _nearest(cosines)
            elif phrase is not None and cosines.max() > cosines[phrase] + _HEAD_MARGIN:
                matches[text] = _narrowed(matches[text], _nearest(cosines))
    return matches


def _nearest(cosines: np.ndarray) -> list[Match]:
    order = np.argsort(-cosines, kind="stable")
    # A word that the model does not know is close to very many phrases, and means none of them.
    crowding = max(0, cosines[order[_CROWD]] - _USUAL_CROWD_COSINE)
    matches = []
    for phrase in order[:_NEIGHBOURS]:
        confidence = float(np.interp(cosines[phrase] - 4 * crowding, _COSINES, _CONFIDENCES))
        senses = (match.sense for match in exact_matches(load_lexicon().phrases[phrase]))
        matches += [Match(sense, confidence) for sense in senses if confidence]
    return matches


def _narrowed(by_head: list[Match], near: list[Match]) -> list[Match]:
    """An embedding may narrow the head noun down, but not overrule it.

    It follows the topic: "person who plays chess" is near "athlete", but nearer "board game".
    """
    confidence = load_lexicon().confidence
    of_head = confidence[[match.sense for match in by_head]].any(axis=0)
    within = (match for match in near if confidence[match.sense, of_head].any())
    best = next((match for match in within if match.confidence > 0.6), None)
    return [Match(best.sense, _HEAD_CONFIDENCE, qualified=True)] if best else by_head
