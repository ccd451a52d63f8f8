"""Cheap aspects first: which pages are certain enough to do without the costly ones."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np
import torch
from torch import Tensor

from wikityper.classifier.decisions import DecisionRule
from wikityper.classifier.fusion.network import Aspect

MIN_PAGES_IN_LANGUAGE = 50
CANDIDATES = 100
NEVER = 2.0  # certainties run from 0 to 1


class Cascade(msgspec.Struct, frozen=True):
    steps: list[list[str]]  # the aspects that each step adds
    thresholds: list[float] = []  # the certainty at which a page exits, for each step but the last
    languages: list[str] = []  # those it was tuned on; pages in any other take every step

    def aspects(self, step: int) -> list[str]:
        return [name for names in self.steps[: step + 1] for name in names]

    def decides(self, step: int, certainty: Tensor, languages: np.ndarray) -> np.ndarray:
        if step == len(self.thresholds):
            return np.ones(len(certainty), bool)
        return (certainty >= self.thresholds[step]).numpy() & np.isin(languages, self.languages)


def steps_of(aspects: Sequence[Aspect]) -> list[list[str]]:
    """All the cheap aspects, then each costly one."""
    cheap = [aspect.name for aspect in aspects if not aspect.costly]
    return [names for names in (cheap, *([a.name] for a in aspects if a.costly)) if names]


def tune_cascade(
    steps: list[list[str]],
    logits: Sequence[Tensor],
    rule: DecisionRule,
    gold: Tensor,
    languages: np.ndarray,
    max_loss: float,
) -> Cascade | None:
    """The lowest thresholds that cost these pages at most `max_loss` points of F1.

    `logits` are each page's own after each step: pooling an entity's pages would hide mistakes
    that a page typed alone keeps. None if no page can be spared a step.
    """
    checked = sorted(
        name for name, pages in Counter(languages).items() if pages >= MIN_PAGES_IN_LANGUAGE
    )
    full = _gains(rule.given(logits[-1]), gold)
    mixed, thresholds = logits[-1], []
    undecided = torch.from_numpy(np.isin(languages, checked))
    for step, early in enumerate(logits[:-1]):
        certainty, threshold = rule.certainty(early), NEVER
        allowed = max_loss / 100 * (step + 1) / (len(steps) - 1)
        for candidate in _candidates(certainty[undecided]):
            tried = torch.where((undecided & (certainty >= candidate))[:, None, None], early, mixed)
            if _loss(full, _gains(rule.given(tried), gold)) > allowed:
                break
            threshold = candidate
        decided = undecided & (certainty >= threshold)
        mixed, undecided = torch.where(decided[:, None, None], early, mixed), undecided & ~decided
        thresholds.append(threshold)
    return Cascade(steps, thresholds, checked) if min(thresholds, default=NEVER) < NEVER else None


def _candidates(certainty: Tensor) -> list[float]:
    """Thresholds to try: quantiles of the certainty, highest first."""
    shares = torch.linspace(1, 0, CANDIDATES + 1)[1:]
    return certainty.quantile(shares).tolist() if len(certainty) else []


def _gains(given: Tensor, gold: Tensor) -> Tensor:
    """Each page's part of the micro-F1."""
    return 2 * (given & gold).sum(1) / (given.sum() + gold.sum()).clamp(min=1)


def _loss(full: Tensor, cascaded: Tensor) -> float:
    """The F1 lost plus a standard error, smoothed so that a small sample never looks safe."""
    changes = full - cascaded
    return float(changes.sum() + (changes.square().sum() + len(changes) ** -2).sqrt())
