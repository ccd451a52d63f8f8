"""How good a run is by its own scores, for when there are no test labels to tell."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from wikityper.classifier.adapter import BASE
from wikityper.classifier.classifier import Classifier
from wikityper.extractors.basemodel.extractor import Base
from wikityper.pipeline.adapter.mapping import learns_from_labels
from wikityper.pipeline.job import Job
from wikityper.pipeline.predictions.output import Typed

POOR_ACCURACY = 70
NAMED_TYPES = 3
_FOREIGN = (
    "The model reads the language of {wiki} ({language}) badly, as its encoder never met it, so "
    "the scores are low. Labels or Wikidata's classes would help."
)
_POOR = (
    "The model reads {wiki} badly, or its pages fit few of the types, so the scores are low. More "
    "labels would help."
)


class Estimate:
    """Scores are probabilities, so the mean of the pages' best is the accuracy to expect."""

    def __init__(self, job: Job, classifier: Classifier):
        self._job, self._classifier, self._sure = job, classifier, classifier.rule.settings.sure
        # By wiki: the pages, the sum of their best scores, and the unsure pages.
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))

    def add(self, wiki: str, pages: Sequence[Typed]) -> None:
        best = [max(page.choice.scores, default=0) for page in pages if page.source == "model"]
        if best:
            self._sums[wiki] += len(best), sum(best), sum(score < self._sure for score in best)

    def record(self) -> dict[str, Any] | None:
        """For run.json; None if every page has a label."""
        if not self._sums:
            return None
        wikis = {name: _figures(sums) for name, sums in self._sums.items()}
        never = self._never_given()
        foreign = self._foreign_languages()
        notes = [
            (_FOREIGN if name in foreign else _POOR).format(wiki=name, language=foreign.get(name))
            for name, figures in wikis.items()
            if name in foreign or figures["accuracy"] < POOR_ACCURACY
        ]
        if never:
            names = ", ".join(never[:NAMED_TYPES]) + (" and more" if never[NAMED_TYPES:] else "")
            notes.append(
                f"For want of examples, {len(never):,} of the types cannot be given: {names}."
            )
        overall = _figures(np.sum(list(self._sums.values()), 0))
        return overall | {"sure": self._sure, "wikis": wikis, "never_given": never, "notes": notes}

    def _never_given(self) -> list[str]:
        taxonomy = self._classifier.taxonomy
        others = {*taxonomy.parents, *self._classifier.types}
        return [node.name for n, node in enumerate(taxonomy.nodes) if n not in others]

    def _foreign_languages(self) -> dict[str, str]:
        """The language of each wiki that the base model types alone but was not trained on."""
        if BASE not in self._classifier.names or learns_from_labels(self._job):
            return {}
        base = cast(Base, self._job.extractor(BASE)).description
        languages = {name: wiki.snapshot.language for name, wiki in self._job.corpus().items()}
        return {name: code for name, code in languages.items() if not base.reads(code)}


def _figures(sums: np.ndarray) -> dict[str, Any]:
    pages, scores, unsure = sums.tolist()
    return {"pages": int(pages), "accuracy": 100 * scores / pages, "unsure": unsure / pages}
