"""Trains a fusion network: each path on the training pages, the mixer on the validation pages."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wikityper.classifier.dataset import ROWS_PER_BATCH, Dataset
from wikityper.classifier.fusion.network import Fusion
from wikityper.classifier.fusion.paths import FusionPath, drop_at_random
from wikityper.classifier.settings import TrainSettings
from wikityper.common.progress import progress
from wikityper.common.spool import Spool
from wikityper.extractors.runtime import seeded
from wikityper.extractors.tuning import minimise

BATCH_SIZES = (16, 256)
STEPS_PER_CHECK = (24, 400)  # an epoch, within these bounds
PATIENCE = 2
MIN_GAIN = 0.002
DEFAULT_CHECKS = 6
MIN_PAGES_TO_STOP = 30  # with fewer validation pages, early stopping would follow noise
# The factors for a path's evidence and for the prior that `_validation_loss` tries.
RESCALINGS = list(product((0.5, 0.7, 1.0, 1.4, 2.0), (0.3, 0.6, 1.0)))
MIXER_PRIOR_PAGES = 1.0

_Batches = Spool[tuple[Any, Tensor]]  # what a path prepared, and the targets


class Trainer:
    def __init__(self, network: Fusion, types: Sequence[int], settings: TrainSettings, seed: int):
        self.network, self.types, self.settings, self.seed = network, types, settings, seed
        self._checks: dict[FusionPath, int] = {}

    def fit(self, train: Dataset, validation: Dataset, skipped: Sequence[list[str]] = ()) -> None:
        """`skipped` are the sets of aspects that the cascade will leave out."""
        self.network.set_priors(train, self.types)
        for path in self.network.paths:
            with seeded(self.seed):
                self._checks[path] = self._stop_early(path, train, validation.having(path.aspects))
        self.fit_mixer(validation, skipped)

    def refit(self, pages: Dataset) -> None:
        """Train the paths anew on more pages, for as long as `fit` found best."""
        self.network.set_priors(pages, self.types)
        for path, checks in self._checks.items():
            with seeded(self.seed):
                for _ in islice(self._train(path, pages), checks):
                    pass

    def _stop_early(self, path: FusionPath, train: Dataset, validation: Dataset) -> int:
        """Leave the path at its best on the validation pages, and return that check's number."""
        rounds = self._train(path, train)
        if len(validation) < MIN_PAGES_TO_STOP:
            return sum(1 for _ in islice(rounds, DEFAULT_CHECKS))
        held = self._prepare(path, validation)
        best_loss, best_check, best = math.inf, 0, path.state_dict()
        for check, _ in enumerate(rounds, 1):
            loss = self._validation_loss(path, held)
            if loss < best_loss * (1 - MIN_GAIN):
                best_loss, best_check = loss, check
                best = {key: value.clone() for key, value in path.state_dict().items()}
            elif check - best_check >= PATIENCE:
                break
        path.load_state_dict(best)
        return best_check

    def _train(self, path: FusionPath, pages: Dataset) -> Iterator[None]:
        """Train from scratch, pausing whenever it is time to check."""
        pages = pages.having(path.aspects)
        path.initialise(pages)
        learner = path.learner()
        if learner is None or not pages:
            return
        random = np.random.default_rng(self.seed)
        size = int(np.clip(len(pages) // STEPS_PER_CHECK[0], *BATCH_SIZES))
        batches = self._prepare(path, pages.subset(random.permutation(len(pages))), size)
        per_check = int(np.clip(len(batches), *STEPS_PER_CHECK))
        steps = self.settings.max_epochs * max(len(batches), per_check)
        with progress(f"train:{'+'.join(path.aspects)}", unit="steps") as bar:
            for step in range(steps):
                if step % len(batches) == 0:
                    order = random.permutation(len(batches))
                prepared, targets = batches[order[step % len(batches)]]
                learner.step(prepared, partial(self._loss, targets=targets))
                bar.update()
                if (step + 1) % per_check == 0:
                    yield

    def _prepare(self, path: FusionPath, pages: Dataset, size: int = ROWS_PER_BATCH) -> _Batches:
        batches: _Batches = Spool(pages.scratch)
        for part in pages.parts(size):
            batches.append((path.prepare(part.features(path.aspects)), part.targets(self.types)))
        return batches

    def _loss(self, evidence: Tensor, targets: Tensor) -> Tensor:
        return self.network.loss(evidence + self.network.prior, targets)

    @torch.no_grad()
    def _validation_loss(self, path: FusionPath, batches: _Batches) -> float:
        """The lowest loss over `RESCALINGS`, since the mixer will correct mere overconfidence."""
        losses = torch.zeros(len(RESCALINGS))
        for number in range(len(batches)):
            prepared, targets = batches[number]
            evidence, prior = path(prepared)[0], self.network.prior
            each = [self.network.loss(a * evidence + b * prior, targets) for a, b in RESCALINGS]
            losses += torch.stack(each) * len(targets)
        return float(losses.min())

    @torch.no_grad()
    def _evidence(self, pages: Dataset) -> tuple[Tensor, Tensor]:
        network = self.network
        results = [network.evidence(part.features(network.aspects)) for part in pages.parts()]
        evidence, known = map(torch.cat, zip(*results, strict=True))
        return evidence, known

    def fit_mixer(self, validation: Dataset, skipped: Sequence[list[str]] = ()) -> None:
        """Weigh the paths on pages they never saw, with all of them and with some dropped."""
        network, mixer = self.network, self.network.mixer
        validation = validation.having(network.aspects)
        if not validation:
            return
        evidence, known = self._evidence(validation)
        targets = validation.targets(self.types)
        with seeded(self.seed):
            chances = (self.settings.aspect_dropout, 0.5) if len(network.paths) > 1 else ()
            masks = [known, *(known * drop_at_random(known > 0, chance) for chance in chances)]
        views = [(evidence, mask) for mask in masks]
        # Masking a path does not hide its aspect from the joint path, but the cascade does.
        views += [self._evidence(validation.hiding(names)) for names in skipped]

        def loss() -> Tensor:
            losses = [network.loss(mixer(*view, network.prior), targets) for view in views]
            # Heavy-tailed, so that the weight of a useless path can fall to nothing.
            penalty = sum(parameter.square().log1p().sum() for parameter in mixer.parameters())
            return torch.stack(losses).mean() + MIXER_PRIOR_PAGES * penalty / len(targets)

        minimise(loss, mixer.parameters(), max_iter=60, tolerance_change=1e-6)
