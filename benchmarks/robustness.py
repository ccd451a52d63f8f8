"""The classifier on what it was not trained for: `python -m benchmarks.robustness WORKSPACE`.

Works on the validation pages of an extracted workspace.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.datasets import job_of
from wikityper.classifier.classifier import Classifier
from wikityper.classifier.dataset import Dataset, FeatureFile
from wikityper.classifier.fusion.network import Aspect
from wikityper.classifier.settings import DecideSettings, TrainSettings
from wikityper.pipeline.branch import Branch, labelled_pages
from wikityper.store.features import Features

NOISE_WIDTH = 384
UNSEEN_TYPES = 10


class Trial:
    def __init__(self, root: Path):
        job = job_of(root)
        job.workspace.scratch.mkdir(exist_ok=True)
        branches = [Branch.load(job.workspace, name) for name in job.config.extractors]
        self.pages, self.validation = labelled_pages(job, branches)
        self.aspects, self.taxonomy = [branch.aspect for branch in branches], job.taxonomy()

    def train(
        self, pages: Dataset, validation: Dataset, *more: Aspect, **settings: Any
    ) -> Classifier:
        train = TrainSettings(use_validation=False, **settings)
        aspects = [*self.aspects, *more]
        return Classifier.train(
            aspects, self.taxonomy, pages, validation, train, DecideSettings(), 0
        )

    def missing(self) -> None:
        classifier = self.train(self.pages, self.validation)
        print(f"every aspect: F1 {classifier.report(self.validation)['f1']:.2f}")
        from_triples = {"relations", "graph", "links"} & {*classifier.names}
        for names in (*([name] for name in classifier.names), sorted(from_triples)):
            score = classifier.report(self.validation.hiding(names))
            print(f"{', '.join(names)} missing when typing: F1 {score['f1']:.2f}")

    def noise(self) -> None:
        values = np.random.default_rng(0).normal(size=(len(self.pages.types), NOISE_WIDTH))
        aspects = {**self.pages.aspects, "noise": FeatureFile([Features.dense(values)])}
        parts = (replace(part, aspects=aspects) for part in (self.pages, self.validation))
        classifier = self.train(*parts, Aspect("noise", NOISE_WIDTH))
        print(f"with an aspect of random numbers: F1 {classifier.validation['f1']:.2f}")

    def unguarded(self) -> None:
        classifier = self.train(self.pages, self.validation, fusion="concatenate")
        print(f"with train.fusion=concatenate: F1 {classifier.validation['f1']:.2f}")

    def unseen(self) -> None:
        """Hide some types of middling frequency from training."""
        types, counts = np.unique([labels[0] for labels in self.pages.labels()], return_counts=True)
        middling = types[(counts >= 50) & (counts <= 500)]
        hidden = set(np.random.default_rng(0).permutation(middling)[:UNSEEN_TYPES].tolist())

        def known(pages: Dataset) -> np.ndarray:
            return np.array([hidden.isdisjoint(labels) for labels in pages.labels()])

        validation = self.validation.subset(known(self.validation))
        classifier = self.train(self.pages.subset(known(self.pages)), validation)
        for name, pages in (
            ("known", validation),
            ("unseen", self.pages.subset(~known(self.pages))),
        ):
            choices = classifier.rule.choices(classifier.logits_of(pages))
            scores = torch.tensor([choice.scores[0] for choice in choices])
            sure = (scores > 0.9).float().mean()
            print(f"{len(pages):,} {name}: median {scores.median():.2f}, {sure:.0%} above 0.9")


if __name__ == "__main__":
    trials = ["missing", "noise", "unguarded", "unseen"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--trials", nargs="+", choices=trials, default=trials)
    arguments = parser.parse_args()
    trial = Trial(arguments.workspace)
    for name in arguments.trials:
        getattr(trial, name)()
