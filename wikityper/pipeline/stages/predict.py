"""The predict stage: writes the types that the cascade's logits give, and scores them."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from wikityper.classifier.adapter.classifier import load_classifier
from wikityper.classifier.classifier import Answers, Classifier, report
from wikityper.classifier.decisions import Choice
from wikityper.classifier.decisions.pooling import EntityPool
from wikityper.common.files import atomic
from wikityper.common.progress import progress
from wikityper.corpus.labels.matching import UNLABELLED
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.pipeline.branch import ROWS_PER_FETCH
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.predictions import output
from wikityper.pipeline.predictions.changes import count_changes, record_changes
from wikityper.pipeline.predictions.estimate import Estimate
from wikityper.pipeline.predictions.output import Typed
from wikityper.pipeline.stages.cascade import FinalLogits


def predict(job: Job) -> Stage:
    classifier = load_classifier(job.workspace.model)
    predictor, estimate = _Predictor(job, classifier), Estimate(job, classifier)
    taxonomy, folder = classifier.taxonomy, job.workspace.predictions
    total = len(predictor.unlabelled)
    with progress("predict", total) as bar:
        for name in job.corpus():
            with (
                atomic(folder / f"{name}.parquet") as table_draft,
                atomic(folder / f"{name}.jsonl") as lines_draft,
            ):
                with (
                    lines_draft.open("wb") as lines,
                    pq.ParquetWriter(table_draft, output.SCHEMA, compression="zstd") as writer,
                ):
                    for pages in predictor.typed(name):
                        lines.write(output.json_lines(pages, taxonomy))
                        writer.write_table(output.table(pages, taxonomy))
                        estimate.add(name, pages)
                        bar.update(len(pages))
                record_changes(job, name, table_draft)
    typed = int(predictor.unlabelled.sum())
    results = {
        "test": _scores(predictor.answers, taxonomy),
        "estimate": estimate.record(),
        "changes": count_changes(job),
    }
    return Stage("predict", computed=typed, reused=total - typed, results=results)


class _Predictor:
    def __init__(self, job: Job, classifier: Classifier):
        self._labels, self._corpus, self._rule = job.labels(), job.corpus(), classifier.rule
        self._logits = FinalLogits(job, classifier.shape)
        self._label_choices = [
            _label_choice(types, classifier.taxonomy) for types in self._labels.sets
        ]
        self.answers: dict[str, Answers] = {name: [] for name in self._corpus}
        self.unlabelled = self._labels.unlabelled

        entities = self._labels.entities
        pooled = self.unlabelled & self._rule.settings.pool_entities
        self._pool = EntityPool(entities[pooled], classifier.shape, job.workspace.scratch)
        for start in range(0, len(pooled), ROWS_PER_FETCH):
            rows = self._unlabelled_in(start, ROWS_PER_FETCH)
            if self._pool.has_siblings(entities[rows]).any():
                self._pool.add(entities[rows], self._logits.of(rows))

    def typed(self, wiki: str) -> Iterator[list[Typed]]:
        labels, start = self._labels, self._corpus.starts[wiki]
        for articles in self._corpus[wiki].articles(output.FIELDS, ROWS_PER_FETCH):
            choices = iter(self._choices(self._unlabelled_in(start, len(articles))))
            pages = []
            for row, article in enumerate(articles, start):
                if (code := labels.known[row]) != UNLABELLED:
                    pages.append(Typed(article, self._label_choices[code], labels.source(row)))
                    continue
                pages.append(Typed(article, choice := next(choices)))
                if labels.test[row] != UNLABELLED:
                    self.answers[wiki].append((labels.sets[labels.test[row]], choice.types))
            start += len(articles)
            yield pages

    def _unlabelled_in(self, start: int, count: int) -> np.ndarray:
        return start + np.flatnonzero(self.unlabelled[start : start + count])

    def _choices(self, rows: np.ndarray) -> list[Choice]:
        logits, entities = self._logits.of(rows), self._labels.entities[rows]
        return self._rule.choices(self._pool.averaged(entities, logits))


def _label_choice(types: tuple[int, ...], taxonomy: Taxonomy) -> Choice:
    """A page's known labels as they stand in the output."""
    levels = zip(*(taxonomy.lineages[position] for position in types), strict=False)
    shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    return Choice(list(types), [1.0] * len(types), *((shared[-1], 1.0) if shared else (None, None)))


def _scores(answers: dict[str, Answers], taxonomy: Taxonomy) -> dict[str, Any] | None:
    wikis = {name: report(pairs, taxonomy) for name, pairs in answers.items() if pairs}
    everything = [pair for pairs in answers.values() for pair in pairs]
    return report(everything, taxonomy) | {"wikis": wikis} if everything else None
