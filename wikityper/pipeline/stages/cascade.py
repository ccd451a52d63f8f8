"""The cascade over a workspace: each step keeps the logits of the pages it decides, on disk."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wikityper.classifier.adapter.classifier import load_classifier
from wikityper.common.files import atomic
from wikityper.common.hashing import mix
from wikityper.common.progress import progress
from wikityper.corpus.corpus import languages_in
from wikityper.corpus.labels import UNLABELLED
from wikityper.pipeline.branch import ROWS_PER_FETCH, Branch
from wikityper.pipeline.job import Job

AUDITED_PAGES = 4000


def audited_pages(job: Job) -> np.ndarray:
    """A sample of the pages to be typed, on which the cascade is tuned; none if they are few.

    Unlike validation pages, they are of the languages and the difficulty that it will meet.
    """
    labels = job.labels()
    open_ = (labels.column("known") == UNLABELLED) & (labels.column("test") == UNLABELLED)
    rows, chosen = np.flatnonzero(open_), np.zeros(len(open_), bool)
    if len(rows) >= 2 * AUDITED_PAGES:
        order = np.argsort(mix(labels.column("entities")[rows], 2), kind="stable")
        chosen[rows[order[:AUDITED_PAGES]]] = True
    return chosen


def uncertain_pages(job: Job, aspect: str) -> np.ndarray:
    """The pages that the steps before this aspect's leave undecided."""
    passage = Passage(job)
    for step, names in enumerate(passage.cascade.steps):
        if aspect in names:
            return passage.reaching(step)
    return np.zeros_like(passage.reaching(0))


class Passage:
    """The unlabelled pages' way through the steps. Each step is taken once in a run."""

    def __init__(self, job: Job):
        self._job = job
        self.classifier = load_classifier(job.workspace.model)
        self.cascade = self.classifier.route(job.config.cascade.enabled)
        labels = job.labels()
        self._unlabelled, self._hints = labels.column("known") == UNLABELLED, labels.column("hints")

    def reaching(self, step: int) -> np.ndarray:
        return self.reaching(step - 1) & ~self.decided(step - 1) if step else self._unlabelled

    def decided(self, step: int) -> np.ndarray:
        if not self._file(step, "pages").exists():
            self._take(step)
        return np.fromfile(self._file(step, "pages"), bool)

    def logits(self, start: int, end: int) -> Tensor:
        """The final logits of the unlabelled pages in a range."""
        shape = self.classifier.shape
        logits, row_size = torch.empty(end - start, *shape), shape[0] * shape[1]
        for step, rows in enumerate(self._rows):
            first, last = np.searchsorted(rows, [start, end]).tolist()
            count, offset = (last - first) * row_size, first * row_size * logits.element_size()
            values = np.fromfile(self._file(step, "logits"), np.float32, count, offset=offset)
            logits[rows[first:last] - start] = torch.from_numpy(values).view(-1, *shape)
        return logits[self._unlabelled[start:end]]

    def shares(self) -> list[dict[str, object]]:
        """How many pages each step decided."""
        total = max(1, int(self._unlabelled.sum()))
        return [
            {"aspects": names, "articles": len(rows), "share": len(rows) / total}
            for names, rows in zip(self.cascade.steps, self._rows, strict=True)
        ]

    @cached_property
    def _rows(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.decided(step)) for step in range(len(self.cascade.steps))]

    def _take(self, step: int) -> None:
        rows = np.flatnonzero(self.reaching(step))
        languages = languages_in(self._job.corpus())
        decided = np.zeros(len(self._unlabelled), bool)
        with atomic(self._file(step, "logits")) as draft, draft.open("wb") as file:
            for part, logits in self._judge(step, rows):
                certainty = self.classifier.rule.certainty(logits)
                decided[part] = self.cascade.decides(step, certainty, languages[part])
                file.write(logits[decided[part]].numpy().tobytes())
        with atomic(self._file(step, "pages")) as draft:
            draft.write_bytes(decided.tobytes())

    def _judge(self, step: int, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Tensor]]:
        workspace, store = self._job.workspace, self._job.store()
        branches = [Branch.load(workspace, name) for name in self.cascade.aspects(step)]
        sources = {b.aspect.name: (b.stored(store), b.all_keys(workspace)) for b in branches}
        with progress(f"decide:{self.cascade.steps[step][-1]}", len(rows)) as bar:
            for start in range(0, len(rows), ROWS_PER_FETCH):
                part = rows[start : start + ROWS_PER_FETCH]
                batch = {name: s.features(keys[part]) for name, (s, keys) in sources.items()}
                yield part, self.classifier.logits(batch, self._hints[part])
                bar.update(len(part))

    def _file(self, step: int, kind: str) -> Path:
        return self._job.workspace.scratch / "cascade" / f"{step}.{kind}"
