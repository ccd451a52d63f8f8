"""The few numbers that a decision rule takes from the validation pages."""

from bisect import bisect

import numpy as np
import torch
from torch import Tensor

from wikityper.extractors.tuning import minimise

MIN_PAGES = 100
FAMILIARITY_SLOPE = 2.0
_EPSILON = 1e-6


def familiarity(energy: Tensor, midpoint: float) -> Tensor:
    """A factor that lowers the scores of a page unlike any type, which softmax cannot express."""
    return torch.sigmoid(FAMILIARITY_SLOPE * (energy - midpoint))


def unfamiliar_at(energy: Tensor, share: float) -> float | None:
    """The midpoint at which known pages lose this share of their scores, on average."""
    if not share:
        return None
    midpoints = np.linspace(float(energy.min()) - 5, float(energy.max()), 1000).tolist()
    place = bisect(midpoints, share, key=lambda at: 1 - float(familiarity(energy, at).mean()))
    return midpoints[max(0, place - 1)]


def calibrated(scores: Tensor, slope: float, shift: float) -> Tensor:
    return torch.sigmoid(slope * scores.logit(_EPSILON) + shift)


def calibration(scores: Tensor, right: Tensor) -> tuple[float, float]:
    """Platt's slope and shift, drawn towards no change where there are few mistakes to go by."""
    change = torch.zeros(2, requires_grad=True)

    def penalised_loss() -> Tensor:
        logits = change[0].exp() * scores.logit(_EPSILON) + change[1]
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, right.float())
        return loss + change.square().sum() / len(scores)

    minimise(penalised_loss, [change])
    return change[0].exp().item(), change[1].item()


def best_f1_threshold(first: Tensor, extras: Tensor, gold: Tensor) -> float | None:
    """The threshold for further types that gives the best F1; None if adding none is best."""
    eligible = extras.isfinite()
    ranked, order = extras[eligible].sort(descending=True)
    right = (first & gold).sum() + gold[eligible][order].cumsum(0)
    f1 = right / (first.sum() + gold.sum() + torch.arange(1, len(right) + 1))
    if not len(f1) or f1.max() <= (first & gold).sum() / (first.sum() + gold.sum()):
        return None
    best = int(f1.argmax())
    return float(ranked[best : best + 2].mean()) - _EPSILON


def precision_threshold(scores: Tensor, right: Tensor, wanted: float) -> float:
    """The lowest threshold at which the types that are kept reach the wanted precision."""
    ranked, order = scores.sort(descending=True)
    precise = (right[order].cumsum(0) / torch.arange(1, len(order) + 1) >= wanted).nonzero()
    if len(order) < MIN_PAGES or not len(precise):
        return wanted  # too little to go by, but scores are probabilities
    last = int(precise[-1])
    return 0.0 if last == len(order) - 1 else float(ranked[last])
