"""Whether a retrained model should take the current one's place."""

import math
from collections.abc import Sequence
from typing import Any

from wikityper.classifier.adapter.classifier import load_classifier
from wikityper.common.errors import InputError
from wikityper.pipeline.branch import Branch
from wikityper.pipeline.job import Job

Scores = dict[str, Any]
# A model is clearly worse when F1 falls by over this many points and this many standard errors.
CLEAR_POINTS, CLEAR_ERRORS = 1.0, 2.0


def fall_in_score(old: Scores | None, new: Scores | None) -> str | None:
    """How the new validation score is clearly worse, if it is.

    Each model's own score is used: the old one has since been trained on its validation pages.
    """
    if not old:
        return None
    if not new:
        return "there are too few labels to validate it"
    error = math.sqrt(sum(s["f1"] * (100 - s["f1"]) / s["pages"] for s in (old, new)))
    if old["f1"] - new["f1"] <= max(CLEAR_POINTS, CLEAR_ERRORS * error):
        return None
    return f"retraining takes validation F1 from {old['f1']:.1f} to {new['f1']:.1f}"


def check_usable(job: Job, saved: dict[str, Any], branches: Sequence[Branch], fall: str) -> None:
    """Refuse to go on with the current model where its answers would be wrong."""
    current = {(branch.aspect.name, branch.feature_set) for branch in branches}
    used = {(name, each["feature_set"]) for name, each in saved["extractors"].items()}
    if not used <= current:
        cause = "cannot read the new features"
    elif load_classifier(job.workspace.model).taxonomy.nodes != job.taxonomy().nodes:
        cause = "has another taxonomy"
    else:
        return
    raise InputError(
        f"{fall}, and the current model {cause}; it and its predictions are kept. "
        "`wikityper run` accepts the new model",
        job.workspace.root,
    )
