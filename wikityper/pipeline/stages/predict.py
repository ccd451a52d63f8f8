"""The predict stage: writes every article's types, and scores the test pages."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from wikityper.classifier.classifier import Answers, report
from wikityper.classifier.decisions import Choice
from wikityper.classifier.decisions.pooling import EntityPool
from wikityper.common.files import atomic
from wikityper.common.progress import progress
from wikityper.corpus.corpus import Wiki
from wikityper.corpus.labels import UNLABELLED
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.pipeline.branch import ROWS_PER_FETCH
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.predictions import output
from wikityper.pipeline.predictions.changes import count_changes, record_changes
from wikityper.pipeline.predictions.estimate import Estimate
from wikityper.pipeline.predictions.output import Typed
from wikityper.pipeline.stages.cascade import Passage


def predict(job: Job) -> Stage:
    predictor = _Predictor(job)
    taxonomy, folder = predictor.taxonomy, job.workspace.predictions
    estimate = Estimate(job, predictor.passage.classifier)
    total = len(predictor.unlabelled)
    with progress("predict", total) as bar:
        for name, wiki in job.corpus().items():
            with (
                atomic(folder / f"{name}.parquet") as table_draft,
                atomic(folder / f"{name}.jsonl") as lines_draft,
            ):
                with (
                    lines_draft.open("wb") as lines,
                    pq.ParquetWriter(table_draft, output.SCHEMA, compression="zstd") as writer,
                ):
                    for pages in predictor.typed(name, wiki):
                        lines.write(output.json_lines(pages, taxonomy))
                        writer.write_table(output.table(pages, taxonomy))
                        estimate.add(name, pages)
                        bar.update(len(pages))
                record_changes(job, name, table_draft)
    typed = int(predictor.unlabelled.sum())
    results = {
        "test": _scores(predictor.answers, taxonomy),
        "estimate": estimate.record(),
        "cascade": predictor.passage.shares(),
        "changes": count_changes(job),
    }
    return Stage("predict", computed=typed, reused=total - typed, results=results)


class _Predictor:
    def __init__(self, job: Job):
        self._labels, self.passage = job.labels(), Passage(job)
        classifier = self.passage.classifier
        self.taxonomy, self._rule = classifier.taxonomy, classifier.rule
        self.answers: dict[str, Answers] = {}
        self.unlabelled = self._labels.column("known") == UNLABELLED
        self._entities = self._labels.column("entities")
        self._end = 0

        pooled = self.unlabelled & self._rule.settings.pool_entities
        self._pool = EntityPool(self._entities[pooled], classifier.shape, job.workspace.scratch)
        for start in range(0, len(pooled), ROWS_PER_FETCH):
            end = min(start + ROWS_PER_FETCH, len(pooled))
            if self._pool.shares(entities := self._entities_in(start, end)).any():
                self._pool.add(entities, self.passage.logits(start, end))

    def typed(self, name: str, wiki: Wiki) -> Iterator[list[Typed]]:
        """Wikis must be asked for in the corpus's order."""
        labels, sets = self._labels.wikis[name], self._labels.sets
        kept = [_kept(types, self.taxonomy) for types in sets]
        answers = self.answers[name] = []
        first = self._end
        for articles in wiki.articles(output.FIELDS, ROWS_PER_FETCH):
            start, self._end = self._end, self._end + len(articles)
            choices = iter(self._choices(start, self._end))
            pages = []
            for row, article in enumerate(articles, start - first):
                if (code := labels.known[row]) != UNLABELLED:
                    pages.append(Typed(article, kept[code], labels.source(row)))
                    continue
                pages.append(Typed(article, next(choices)))
                if labels.test[row] != UNLABELLED:
                    answers.append((sets[labels.test[row]], pages[-1].choice.types))
            yield pages

    def _entities_in(self, start: int, end: int) -> np.ndarray:
        return self._entities[start:end][self.unlabelled[start:end]]

    def _choices(self, start: int, end: int) -> list[Choice]:
        logits, entities = self.passage.logits(start, end), self._entities_in(start, end)
        shared = self._pool.shares(entities)
        logits[shared] = self._pool.means(entities[shared])
        return self._rule.choices(logits)


def _kept(types: tuple[int, ...], taxonomy: Taxonomy) -> Choice:
    """A page's known labels as they stand in the output."""
    levels = zip(*(taxonomy.lineages[position] for position in types), strict=False)
    shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    return Choice(list(types), [1.0] * len(types), *((shared[-1], 1.0) if shared else (None, None)))


def _scores(answers: dict[str, Answers], taxonomy: Taxonomy) -> dict[str, Any] | None:
    wikis = {name: report(pairs, taxonomy) for name, pairs in answers.items() if pairs}
    everything = [pair for pairs in answers.values() for pair in pairs]
    return report(everything, taxonomy) | {"wikis": wikis} if everything else None
