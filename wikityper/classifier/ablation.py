"""Scores any subset of the aspects from one training."""

from collections.abc import Collection
from typing import Any

from torch import nn

from wikityper.classifier.classifier import Classifier
from wikityper.classifier.dataset import Dataset
from wikityper.classifier.training import Trainer


def score_with(
    whole: Classifier, names: Collection[str], validation: Dataset, seed: int
) -> dict[str, Any]:
    """Paths are trained apart, so a new mixer over some of them is a network without the others."""
    aspects = [aspect for aspect in whole.aspects if aspect.name in names]
    rule = whole.rule
    part = Classifier(
        aspects, whole.taxonomy, whole.types, rule.tuned, whole.settings, rule.settings
    )
    (network,), (trained,) = part.members, whole.members
    network.prior.copy_(trained.prior)
    network.path_modules = nn.ModuleList(p for p in trained.paths if p.aspects[0] in names)
    Trainer(network, whole.types, whole.settings, seed).fit_mixer(validation)
    return part.validate(validation)
