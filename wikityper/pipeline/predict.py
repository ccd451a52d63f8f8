"""The predict stage: types every article from its stored features, and scores the test pages."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import torch
from torch import Tensor

from wikityper.classifier.classifier import Answers, Classifier, report
from wikityper.classifier.decisions import Choice
from wikityper.classifier.pooling import EntityPool
from wikityper.common.files import atomic
from wikityper.common.progress import progress
from wikityper.corpus.corpus import Wiki
from wikityper.corpus.labels import UNLABELLED
from wikityper.corpus.splits import Labels
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.pipeline import output
from wikityper.pipeline.branch import ROWS_PER_FETCH, Branch
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.output import Typed
from wikityper.store.feature_set import FeatureSet


def predict(job: Job) -> Stage:
    corpus, labels = job.corpus(), job.labels()
    predictor = _Predictor(job, labels)
    taxonomy, folder = predictor.classifier.taxonomy, job.workspace.predictions
    total = sum(wiki.size for wiki in corpus.values())
    with progress("predict", total) as bar:
        for name, wiki in corpus.items():
            with (
                atomic(folder / f"{name}.jsonl") as lines_draft,
                atomic(folder / f"{name}.parquet") as table_draft,
                lines_draft.open("wb") as lines,
                pq.ParquetWriter(table_draft, output.SCHEMA, compression="zstd") as writer,
            ):
                for pages in predictor.typed(name, wiki):
                    lines.write(output.json_lines(pages, taxonomy))
                    writer.write_table(output.table(pages, taxonomy))
                    bar.update(len(pages))
    kept = int((labels.column("known") != UNLABELLED).sum())
    scores = _scores(predictor.answers, taxonomy)
    return Stage("predict", computed=total - kept, reused=kept, scores=scores)


class _Predictor:
    def __init__(self, job: Job, labels: Labels):
        self._workspace, self._labels = job.workspace, labels
        self.classifier = classifier = Classifier.load(job.workspace.model)
        self._branches = {name: Branch.load(job.workspace, name) for name in classifier.names}
        self._stores = {n: FeatureSet(b.folder(job.workspace)) for n, b in self._branches.items()}
        self.answers: dict[str, Answers] = {}

        entities = labels.column("entities")[labels.column("known") == UNLABELLED]
        self._pool = EntityPool(
            entities if classifier.rule.settings.pool_entities else entities[:0],
            classifier.shape,
            job.workspace.scratch,
        )
        for name, wiki in labels.wikis.items():
            keys, shared = self._keys(name), np.flatnonzero(self._pool.shares(wiki.entities))
            for start in range(0, len(shared), ROWS_PER_FETCH):
                rows = shared[start : start + ROWS_PER_FETCH]
                self._pool.add(wiki.entities[rows], self._logits(keys, rows))

    def _keys(self, wiki: str) -> dict[str, np.ndarray]:
        return {name: branch.keys(self._workspace, wiki) for name, branch in self._branches.items()}

    def _logits(self, keys: dict[str, np.ndarray], rows: np.ndarray) -> Tensor:
        batch = {name: store.features(keys[name][rows]) for name, store in self._stores.items()}
        return self.classifier.logits(batch)

    def typed(self, name: str, wiki: Wiki) -> Iterator[list[Typed]]:
        labels, keys, sets = self._labels.wikis[name], self._keys(name), self._labels.sets
        kept = [_kept(types, self.classifier.taxonomy) for types in sets]
        answers = self.answers[name] = []
        end = 0
        for articles in wiki.articles(output.FIELDS, ROWS_PER_FETCH):
            start, end = end, end + len(articles)
            rows = start + np.flatnonzero(labels.known[start:end] == UNLABELLED)
            choices = iter(self._choices(keys, rows, labels.entities[rows]))
            pages = []
            for row, article in enumerate(articles, start):
                if (code := labels.known[row]) != UNLABELLED:
                    pages.append(
                        Typed(article, kept[code], "label" if labels.own[row] else "transferred")
                    )
                    continue
                pages.append(Typed(article, next(choices)))
                if labels.test[row] != UNLABELLED:
                    answers.append((sets[labels.test[row]], pages[-1].choice.types))
            yield pages

    def _choices(
        self, keys: dict[str, np.ndarray], rows: np.ndarray, entities: np.ndarray
    ) -> list[Choice]:
        logits, shared = torch.empty(len(rows), *self.classifier.shape), self._pool.shares(entities)
        logits[shared] = self._pool.means(entities[shared])
        if not shared.all():
            logits[~shared] = self._logits(keys, rows[~shared])
        return self.classifier.rule.choices(logits)


def _kept(types: tuple[int, ...], taxonomy: Taxonomy) -> Choice:
    """A page's known labels as they stand in the output."""
    levels = zip(*(taxonomy.lineages[position] for position in types), strict=False)
    shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    return Choice(list(types), [1.0] * len(types), *((shared[-1], 1.0) if shared else (None, None)))


def _scores(answers: dict[str, Answers], taxonomy: Taxonomy) -> dict[str, Any] | None:
    wikis = {name: report(pairs, taxonomy) for name, pairs in answers.items() if pairs}
    everything = [pair for pairs in answers.values() for pair in pairs]
    return report(everything, taxonomy) | {"wikis": wikis} if everything else None
