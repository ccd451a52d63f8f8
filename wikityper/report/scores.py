"""F1 with intervals, confusions and calibration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wikityper.common.arrays import spans
from wikityper.report.answers import Answers, Pairs

Z = 1.96  # for 95% intervals
BINS = 10
NO_TYPE = -1
EXAMPLES = 3


class IntervalScore(NamedTuple):
    """In percent. Precision is None when nothing was given, and recall when nothing was wanted."""

    f1: float
    low: float
    high: float
    precision: float | None
    recall: float | None
    pages: int
    mistakes: int  # labels missed, and types given wrongly


class Confusion(NamedTuple):
    wanted: int
    given: int
    pages: int
    examples: list[int]


class Bin(NamedTuple):
    """In percent."""

    score: float
    right: float
    low: float
    high: float
    types: int


def wilson(share: float, trials: float) -> tuple[float, float]:
    centre = share + Z**2 / (2 * trials)
    reach = Z * (share * (1 - share) / trials + Z**2 / (4 * trials**2)) ** 0.5
    scale = 100 / (1 + Z**2 / trials)
    return max(0, (centre - reach) * scale), min(100, (centre + reach) * scale)


def scores_by(
    answers: Answers, entities: np.ndarray, group_of: Callable[[Pairs], np.ndarray]
) -> dict[int, IntervalScore]:
    """Micro-averaged within each group."""
    gold, given = answers.gold, answers.given
    groups = np.append(group_of(gold), group_of(given))
    pages = np.append(gold.pages, given.pages)
    is_gold = np.arange(len(pages)) < len(gold.pages)
    matched = np.append(answers.found(), answers.right())
    order = np.argsort(groups, kind="stable")
    names, firsts = np.unique(groups[order], return_index=True)
    return {
        name: _score(pages[rows], entities[pages[rows]], is_gold[rows], matched[rows])
        for name, rows in zip(names.tolist(), np.split(order, firsts[1:]), strict=True)
    }


def _score(
    pages: np.ndarray, entities: np.ndarray, is_gold: np.ndarray, matched: np.ndarray
) -> IntervalScore:
    """F1 is the share of all labels and given types that have a match on the other side."""
    f1 = float(matched.mean())
    # An entity's labels and pages stand or fall together, so they count as fewer trials.
    residuals = np.bincount(np.unique(entities, return_inverse=True)[1], matched - f1)
    variance = float(residuals @ residuals) / len(matched) ** 2
    trials = min(len(residuals), f1 * (1 - f1) / variance if variance else np.inf)
    precision, recall = (
        100 * float(matched[side].mean()) if side.any() else None for side in (~is_gold, is_gold)
    )
    counts = len(np.unique(pages[is_gold])), int((~matched).sum())
    return IntervalScore(100 * f1, *wilson(f1, trials), precision, recall, *counts)


def confusions(answers: Answers, entities: np.ndarray, limit: int) -> list[Confusion]:
    """The commonest pairs of a page's missed and wrong types, with the surest mistakes of each."""
    missed, is_wrong = answers.gold.where(~answers.found()), ~answers.right()
    wrong = answers.given.where(is_wrong)
    wanted, _ = missed.padded(wrong.pages, NO_TYPE)
    given, order = wrong.padded(missed.pages, NO_TYPE)
    confidence = np.pad(np.nan_to_num(answers.scores[is_wrong]), (0, len(order) - is_wrong.sum()))
    starts, ends = (np.searchsorted(given.pages, wanted.pages, side) for side in ("left", "right"))
    partners = spans(starts, ends - starts)
    pages, confidence = given.pages[partners], confidence[order][partners]
    pairs = np.stack([wanted.types.repeat(ends - starts), given.types[partners]], 1)
    kinds, kind, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    found = []
    for number in np.argsort(-counts, kind="stable")[:limit]:
        rows = np.flatnonzero(kind.ravel() == number)
        surest = pages[rows[np.argsort(-confidence[rows], kind="stable")]]
        firsts = np.sort(np.unique(entities[surest], return_index=True)[1])[:EXAMPLES]
        label, type_ = kinds[number].tolist()
        found.append(Confusion(label, type_, len(rows), surest[firsts].tolist()))
    return found


def calibration(answers: Answers) -> list[Bin]:
    """How often the given types are right, by their score."""
    scored = ~np.isnan(answers.scores)
    scores, right = answers.scores[scored], answers.right()[scored]
    numbers = (scores * BINS).astype(int).clip(max=BINS - 1)
    bins = []
    for number in np.unique(numbers):
        inside = numbers == number
        share, count = float(right[inside].mean()), int(inside.sum())
        mean = 100 * float(scores[inside].mean())
        bins.append(Bin(mean, 100 * share, *wilson(share, count), count))
    return bins
