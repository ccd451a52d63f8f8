"""The cascade stage: runs the classifier on the unlabelled pages, with cheap aspects first.

Each step adds an aspect and keeps, in the scratch folder, the logits of the pages that it is sure
of. Between two steps, the extract stage computes the next aspect for the pages that are left.
"""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wikityper.classifier.adapter.classifier import load_classifier
from wikityper.classifier.cascade import Cascade
from wikityper.classifier.classifier import Classifier
from wikityper.common.batches import slices
from wikityper.common.files import atomic
from wikityper.common.hashing import stable_sample
from wikityper.common.progress import progress
from wikityper.corpus.labels.matching import UNLABELLED
from wikityper.pipeline.branch import ROWS_PER_FETCH, Branch
from wikityper.pipeline.job import Job, Stage

CASCADE_SAMPLE_SIZE = 4000


def cascade_sample(job: Job) -> np.ndarray:
    """A sample of the pages to be typed, on which the cascade is tuned; none if they are few.

    Unlike validation pages, they are of the languages and the difficulty that it will meet.
    """
    labels = job.labels()
    eligible = labels.unlabelled & (labels.test == UNLABELLED)
    rows, chosen = np.flatnonzero(eligible), np.zeros(len(eligible), bool)
    if len(rows) >= 2 * CASCADE_SAMPLE_SIZE:
        chosen[rows[stable_sample(labels.entities[rows], CASCADE_SAMPLE_SIZE, salt=2)]] = True
    return chosen


def cascade(job: Job, before: str | None = None) -> Stage:
    """Take the steps before the one that needs this aspect, or all that are left."""
    classifier, labels = load_classifier(job.workspace.model), job.labels()
    route, undecided = classifier.route(job.config.cascade.enabled), labels.unlabelled
    total, shares = max(1, int(undecided.sum())), []
    unused = before not in (None, *classifier.names)  # no labelled page has that aspect
    for step, names in enumerate(route.steps):
        if unused or before in names:
            break
        if not _file(job, f"{step}.rows").exists():
            _decide(job, classifier, route, step, np.flatnonzero(undecided), labels.hints)
        rows = np.fromfile(_file(job, f"{step}.rows"), np.int64)
        undecided[rows] = False
        shares.append({"aspects": names, "articles": len(rows), "share": len(rows) / total})
    with atomic(_file(job, "undecided")) as draft:
        (undecided & (not unused)).tofile(draft)
    return Stage("predict", results={"cascade": shares})  # run.json counts the two as one


def undecided_pages(job: Job) -> np.ndarray:
    """A mask of the pages that the steps taken so far have not decided."""
    return np.fromfile(_file(job, "undecided"), bool)


class FinalLogits:
    """Each unlabelled page's logits from the step that decided it, once all steps are taken."""

    def __init__(self, job: Job, shape: tuple[int, int]):
        self._shape = shape
        files = _file(job, "").glob("[0-9]*.rows")
        self._steps = {file.with_suffix(".logits"): np.fromfile(file, np.int64) for file in files}

    def of(self, rows: np.ndarray) -> Tensor:
        """`rows` are all the unlabelled ones in some range, in order."""
        logits, size = torch.empty(len(rows), *self._shape), math.prod(self._shape)
        for file, decided in self._steps.items() if len(rows) else ():
            first, last = np.searchsorted(decided, [rows[0], rows[-1] + 1]).tolist()
            offset = first * size * logits.element_size()
            values = np.fromfile(file, np.float32, (last - first) * size, offset=offset)
            places = np.searchsorted(rows, decided[first:last])
            logits[places] = torch.from_numpy(values).view(-1, *self._shape)
        return logits


def _decide(
    job: Job, classifier: Classifier, route: Cascade, step: int, rows: np.ndarray, hints: np.ndarray
) -> None:
    """Save the rows and logits of the pages that this step is sure of."""
    workspace, store = job.workspace, job.store()
    branches = [Branch.load(workspace, name) for name in route.aspects(step)]
    sources = {b.aspect.name: (b.stored(store), b.all_keys(workspace)) for b in branches}
    languages, decided = job.corpus().languages(), np.zeros(len(hints), bool)
    with (
        atomic(_file(job, f"{step}.logits")) as draft,
        draft.open("wb") as file,
        progress(f"decide:{route.steps[step][-1]}", len(rows)) as bar,
    ):
        for part in slices(rows, ROWS_PER_FETCH):
            batch = {name: each.features(keys[part]) for name, (each, keys) in sources.items()}
            logits = classifier.logits(batch, hints[part])
            decided[part] = route.decides(step, classifier.rule.certainty(logits), languages[part])
            file.write(logits[decided[part]].numpy().tobytes())
            bar.update(len(part))
    with atomic(_file(job, f"{step}.rows")) as draft:
        np.flatnonzero(decided).astype(np.int64).tofile(draft)


def _file(job: Job, name: str) -> Path:
    return job.workspace.scratch / "cascade" / name
