"""Scores any subset of the aspects from one training."""

from collections.abc import Collection
from typing import Any

from wikityper.classifier.classifier import Classifier
from wikityper.classifier.dataset import Dataset
from wikityper.classifier.fusion.training import Trainer


def score_with(
    whole: Classifier, names: Collection[str], pages: Dataset, validation: Dataset, seed: int
) -> dict[str, Any]:
    """Score on these aspects alone. The paths of `whole` are reused, and only a mixer is fitted."""
    aspects = [aspect for aspect in whole.aspects if aspect.name in names]
    rule = whole.rule
    part = Classifier(
        aspects, whole.taxonomy, whole.types, rule.tuned, whole.settings, rule.settings
    )
    (network,), (trained,) = part.members, whole.members
    for number, path in enumerate(network.paths):
        # The smallest trained path that covers these aspects; dropout taught it to lack the rest.
        joining = (other for other in trained.paths if set(path.aspects) <= set(other.aspects))
        network.path_modules[number] = min(joining, key=lambda other: len(other.aspects))
    part.aspects = whole.aspects
    others = set(whole.names) - set(names)
    pages, validation = pages.hiding(others), validation.hiding(others)
    network.set_priors(pages, whole.types)
    Trainer(network, whole.types, whole.settings, seed).fit_mixer(validation)
    return part.validate(validation)
