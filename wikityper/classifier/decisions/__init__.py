"""From the networks' logits to the types of each page."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor

from wikityper.classifier.decisions import thresholds
from wikityper.classifier.settings import DecideSettings
from wikityper.corpus.taxonomy import Taxonomy

CONCEPT = "0"
FREQUENT_PAIRS = 10
MAX_SCALED = 0.95  # scaling a score by `multiplicity` alone must not make it certain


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
    extra_above: float | None = 0.5  # the threshold for further types; None adds none
    keep_from: float = 0.0  # lower scores are dropped, to reach `decide.precision`
    unfamiliar_at: float | None = None  # the logsumexp of the logits at which scores are halved
    calibration: tuple[float, float] | None = None


class DecisionRule:
    """Logits are shaped (pages, members, types), with a column for each of `types`."""

    def __init__(
        self,
        settings: DecideSettings,
        tuned: Tuned,
        types: list[int],
        taxonomy: Taxonomy,
        sigmoid: bool,
        calibrates: bool = True,
    ):
        self.settings, self.tuned, self._types, self._sigmoid = settings, tuned, types, sigmoid
        concept = taxonomy.ene_version and settings.rule in ("concept", "union")
        self._fallback = [taxonomy.position[CONCEPT]] if concept else []
        self._below = torch.zeros(len(types), len(taxonomy))
        for column, position in enumerate(types):
            self._below[column, list(taxonomy.lineages[position])] = 1
        self._calibrates = calibrates
        self._depths = torch.tensor([len(lineage) for lineage in taxonomy.lineages])

    def _scores(self, logits: Tensor) -> Tensor:
        """Each member's probability that a type is among the page's labels, before calibration."""
        if self._sigmoid:
            return logits.sigmoid()
        # Under softmax a page's labels share the probability, so scale each share back up.
        shares = logits.softmax(2)
        scaled = shares * torch.tensor(self.tuned.multiplicity)
        scores = torch.maximum(shares, scaled.clamp(max=MAX_SCALED))
        if (midpoint := self.tuned.unfamiliar_at) is None:
            return scores
        return scores * thresholds.familiarity(logits.logsumexp(2, keepdim=True), midpoint)

    def _calibrated(self, scores: Tensor) -> Tensor:
        calibration = self.tuned.calibration
        return thresholds.calibrated(scores, *calibration) if calibration else scores

    def _chosen(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Which types each page would get, and every type's score before calibration."""
        each = self._scores(logits)
        scores = each.mean(1)
        if self.settings.rule == "union":
            return (each > 0.5).any(1), scores
        if self.settings.rule in ("half", "concept"):
            return scores > 0.5, scores
        first, extras = self._first_and_extras(logits, scores)
        above = self.tuned.extra_above
        return (first if above is None else first | (extras > above)), scores

    def _first_and_extras(self, logits: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The likeliest type, and each other's score as a further type (-inf if ruled out)."""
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

    def probabilities(self, logits: Tensor) -> Tensor:
        return self._calibrated(self._scores(logits).mean(1))

    def members_probabilities(self, logits: Tensor) -> Tensor:
        return self._calibrated(self._scores(logits))

    def given(self, logits: Tensor) -> Tensor:
        """Which types each page gets, before `keep_from` drops any."""
        return self._chosen(logits)[0]

    def certainty(self, logits: Tensor) -> Tensor:
        """How far each page's best score leads its second."""
        best = torch.nn.functional.pad(self._scores(logits).mean(1), (0, 1)).topk(2).values
        return best[:, 0] - best[:, 1]

    def choices(self, logits: Tensor) -> list[Choice]:
        chosen, scores = self._chosen(logits)
        shares = scores / scores.sum(1, keepdim=True).clamp(min=1)
        within = self._calibrated((shares @ self._below).clamp(max=1))
        scores = self._calibrated(scores)
        chosen &= scores >= self.tuned.keep_from
        depth, ancestors = ((within >= self.settings.sure) * self._depths).max(1)
        confidence = within.gather(1, ancestors[:, None])[:, 0].tolist()
        choices = [
            Choice([], [], ancestor, score) if found else Choice([], [], None, None)
            for ancestor, score, found in zip(ancestors.tolist(), confidence, depth, strict=True)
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
        gold, tuned, settings = targets.bool(), self.tuned, self.settings
        is_tuned = settings.rule == "tuned" and len(gold) >= thresholds.MIN_PAGES
        if is_tuned:
            tuned.unfamiliar_at = thresholds.unfamiliar_at(logits.logsumexp(2), settings.unfamiliar)
        if is_tuned or settings.rule == "pairs":
            first, extras = self._first_and_extras(logits, self._scores(logits).mean(1))
            tuned.extra_above = thresholds.best_f1_threshold(first, extras, gold)
        chosen, scores = self._chosen(logits)
        scores, right = scores[chosen], gold[chosen]
        if is_tuned and self._calibrates:
            tuned.calibration = thresholds.calibration(scores, right)
        if wanted := settings.precision / 100:
            tuned.keep_from = thresholds.precision_threshold(
                self._calibrated(scores), right, wanted
            )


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
    multiplicity = np.divide(pages, shares, out=np.ones(len(types)), where=pages > 0)
    return Tuned(multiplicity.tolist(), pages.tolist(), frequent)
