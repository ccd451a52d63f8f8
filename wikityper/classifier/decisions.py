"""From the networks' logits to the types of each page."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor

from wikityper.classifier.settings import DecideSettings
from wikityper.corpus.taxonomy import Taxonomy

CONCEPT = "0"
FAMILIARITY_SLOPE = 2.0
FREQUENT_PAIRS = 10
MIN_PAGES_TO_TUNE = 100


class Choice(NamedTuple):
    """A page's types as positions in the taxonomy, likeliest first."""

    types: list[int]
    scores: list[float]
    ancestor: int | None  # the deepest node that the model is sure of
    ancestor_score: float | None


class Tuned(msgspec.Struct):
    """What the rule learnt from the labels."""

    multiplicity: list[float]  # the usual number of labels on a page of each type
    pages: list[float]  # how many have each type
    pairs: list[tuple[int, int]] = []
    extra_above: float | None = 0.5  # None: never add a type
    keep_from: float = 0.0
    unfamiliar_at: float | None = None  # the total evidence at which scores are halved


class Rule:
    """Logits are shaped (pages, members, types), with a column for each of `types`."""

    def __init__(
        self,
        settings: DecideSettings,
        tuned: Tuned,
        types: list[int],
        taxonomy: Taxonomy,
        sigmoid: bool,
    ):
        self.settings, self.tuned, self._types, self._sigmoid = settings, tuned, types, sigmoid
        concept = taxonomy.is_ene and settings.rule in ("concept", "union")
        self._fallback = [taxonomy.position[CONCEPT]] if concept else []
        self._below = torch.zeros(len(types), len(taxonomy))
        for column, position in enumerate(types):
            self._below[column, list(taxonomy.lineages[position])] = 1
        self._depths = torch.tensor([len(lineage) for lineage in taxonomy.lineages])

    def scores(self, logits: Tensor) -> Tensor:
        """Each member's probability that a type is among the page's labels."""
        if self._sigmoid:
            return logits.sigmoid()
        # Under softmax a page's labels share the probability, so scale each share back up.
        scores = (logits.softmax(2) * torch.tensor(self.tuned.multiplicity)).clamp(max=1)
        if self.tuned.unfamiliar_at is None:
            return scores
        return scores * _familiarity(logits.logsumexp(2, keepdim=True), self.tuned.unfamiliar_at)

    def chosen(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Which types each page gets, and every type's score."""
        each = self.scores(logits)
        scores = each.mean(1)
        if self.settings.rule == "union":
            chosen = (each > 0.5).any(1)
        elif self.settings.rule in ("half", "concept"):
            chosen = scores > 0.5
        else:
            chosen, claims = self._first_and_claims(logits, scores)
            if self.tuned.extra_above is not None:
                chosen |= claims > self.tuned.extra_above
        return chosen & (scores >= self.tuned.keep_from), scores

    def _first_and_claims(self, logits: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The likeliest type, and each other type's claim to join it (-inf for none)."""
        if self.settings.rule == "pairs":
            best = logits.mean(1).argmax(1)
        else:
            best = (scores / torch.tensor(self.tuned.pages) ** self.settings.favour_rare).argmax(1)
        first = torch.nn.functional.one_hot(best, len(self._types)).bool()
        if self.settings.rule != "pairs":
            return first, scores.masked_fill(first | (max(self.tuned.multiplicity) == 1), -np.inf)
        partners = torch.zeros(len(self._types), len(self._types), dtype=torch.bool)
        for one, other in self.tuned.pairs:
            partners[one, other] = partners[other, one] = True
        return first, logits.mean(1).masked_fill(~partners[best], -np.inf)

    def choices(self, logits: Tensor) -> list[Choice]:
        chosen, scores = self.chosen(logits)
        shares = scores / scores.sum(1, keepdim=True).clamp(min=1)
        within = (shares @ self._below).clamp(max=1)
        depth, ancestors = ((within >= self.settings.sure) * self._depths).max(1)
        sureness = within.gather(1, ancestors[:, None])[:, 0].tolist()
        choices = [
            Choice([], [], ancestor, score) if found else Choice([], [], None, None)
            for ancestor, score, found in zip(ancestors.tolist(), sureness, depth, strict=True)
        ]
        ranked, order = scores[chosen].sort(descending=True, stable=True)
        for (page, column), score in zip(
            chosen.nonzero()[order].tolist(), ranked.tolist(), strict=True
        ):
            choices[page].types.append(self._types[column])
            choices[page].scores.append(score)
        if self._fallback and not self.settings.precision:
            for page in (~chosen.any(1)).nonzero()[:, 0].tolist():
                choices[page].types.extend(self._fallback)
                choices[page].scores.append(float(scores[page] @ self._below[:, self._fallback[0]]))
        return choices

    def tune(self, logits: Tensor, targets: Tensor) -> None:
        """Set the thresholds on validation pages."""
        gold = targets.bool()
        if self.settings.rule == "tuned" and len(gold) >= MIN_PAGES_TO_TUNE:
            self.tuned.unfamiliar_at = _unfamiliar_at(logits.logsumexp(2), self.settings.unfamiliar)
        if self.settings.rule == "pairs" or len(gold) >= MIN_PAGES_TO_TUNE:
            first, claims = self._first_and_claims(logits, self.scores(logits).mean(1))
            self.tuned.extra_above = _best_f1_threshold(first, claims, gold)
        if self.settings.precision:
            chosen, scores = self.chosen(logits)
            wanted = self.settings.precision / 100
            self.tuned.keep_from = _precision_threshold(scores[chosen], gold[chosen], wanted)


def count_labels(labels: Sequence[tuple[int, ...]], types: list[int]) -> Tuned:
    column = {position: number for number, position in enumerate(types)}
    pages, shares = np.zeros((2, len(types)))
    pairs: Counter[tuple[int, int]] = Counter()
    for positions, count in Counter(labels).items():
        columns = sorted(column[position] for position in positions)
        pages[columns] += count
        shares[columns] += count / len(columns)
        pairs.update(dict.fromkeys(combinations(columns, 2), count))
    frequent = sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:FREQUENT_PAIRS]
    return Tuned((pages / shares).tolist(), pages.tolist(), frequent)


def _familiarity(energy: Tensor, midpoint: float) -> Tensor:
    """Softmax always finds a winner. Where no type has much evidence, the page is of none."""
    return torch.sigmoid(FAMILIARITY_SLOPE * (energy - midpoint))


def _unfamiliar_at(energy: Tensor, share: float) -> float | None:
    """The midpoint at which known pages lose this share of their scores, on average."""
    if not share:
        return None
    midpoints = np.linspace(float(energy.min()) - 5, float(energy.max()), 1000).tolist()
    place = bisect(midpoints, share, key=lambda at: 1 - float(_familiarity(energy, at).mean()))
    return midpoints[max(0, place - 1)]


def _best_f1_threshold(first: Tensor, claims: Tensor, gold: Tensor) -> float | None:
    open_ = claims.isfinite()
    ranked, order = claims[open_].sort(descending=True)
    right = (first & gold).sum() + gold[open_][order].cumsum(0)
    f1 = right / (first.sum() + gold.sum() + torch.arange(1, len(right) + 1))
    if not len(f1) or f1.max() <= (first & gold).sum() / (first.sum() + gold.sum()):
        return None
    best = int(f1.argmax())
    return float(ranked[best : best + 2].mean()) - 1e-6


def _precision_threshold(scores: Tensor, right: Tensor, wanted: float) -> float:
    """The lowest score at which all that reach it are right often enough."""
    ranked, order = scores.sort(descending=True)
    precise = (right[order].cumsum(0) / torch.arange(1, len(order) + 1) >= wanted).nonzero()
    if len(order) < MIN_PAGES_TO_TUNE or not len(precise):
        return wanted  # too little to go by, but scores are probabilities
    last = int(precise[-1])
    return 0.0 if last == len(order) - 1 else float(ranked[last])
