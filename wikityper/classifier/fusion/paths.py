"""The paths from aspects to types. Each gives its evidence: logits on top of the types' prior."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from wikityper.classifier.dataset import Batch, Dataset
from wikityper.classifier.settings import TrainSettings

Loss = Callable[[Tensor], Tensor]

INPUT_DROPOUT = 0.2
HIDDEN_DROPOUT = 0.3
LEARNING_RATE = 1e-3
AVERAGED_STEPS = 100
MAX_DEVIATIONS = 8


class Columns(msgspec.Struct, frozen=True):
    """The part of an aspect's vector that a path reads."""

    aspect: str
    start: int = 0
    stop: int = 0

    @property
    def width(self) -> int:
        return self.stop - self.start

    def of(self, batch: Batch) -> Tensor:
        return torch.from_numpy(batch[self.aspect].values[:, self.start : self.stop])


class Learner(ABC):
    """Trains a path a step at a time."""

    @abstractmethod
    def step(self, prepared: Any, loss: Loss) -> None: ...


class FusionPath(nn.Module, ABC):
    def __init__(self, reads: list[Columns]):
        super().__init__()
        self.reads = reads
        self.aspects = [columns.aspect for columns in reads]

    def initialise(self, pages: Dataset) -> None:
        """Get ready to train on these pages: measure their inputs, and forget anything learnt."""

    def learner(self) -> Learner | None:
        return None

    @abstractmethod
    def prepare(self, batch: Batch) -> Any:
        """The work on a batch that no training step changes."""

    @abstractmethod
    def forward(self, prepared: Any) -> tuple[Tensor, Tensor]:
        """The evidence for each type, and how much of each page's input the path knows, 0 to 1."""

    def presence(self, batch: Batch) -> Tensor:
        return torch.from_numpy(np.stack([batch[name].present for name in self.aspects], 1))


class VerdictPath(FusionPath):
    """Passes on what a supervised extractor itself concluded."""

    def __init__(self, reads: list[Columns], types: list[int], prior: Tensor):
        super().__init__(reads)
        self._types, self._prior = types, prior

    def prepare(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.reads[0].of(batch)[:, self._types], self.presence(batch)[:, 0]

    def forward(self, prepared: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        log_probabilities, present = prepared
        evidence = log_probabilities.float() - self._prior
        return evidence - evidence.mean(1, keepdim=True), present.float()


class DensePath(FusionPath):
    """One hidden layer over the standardised vectors of one or more aspects, end to end."""

    centre: Tensor
    scale: Tensor
    owner: Tensor

    def __init__(self, reads: list[Columns], types: int, settings: TrainSettings):
        super().__init__(reads)
        self._widths = [columns.width for columns in reads]
        width, owner = sum(self._widths), torch.repeat_interleave(torch.tensor(self._widths))
        self._aspect_dropout = settings.aspect_dropout if len(reads) > 1 else 0
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("owner", owner, persistent=False)
        self.hidden = nn.Linear(width + len(reads), settings.hidden)
        self.activation = nn.Tanh() if settings.activation == "tanh" else nn.GELU()
        self.output = nn.Linear(settings.hidden, types)

    def initialise(self, pages: Dataset) -> None:
        counts, sums, squares = torch.zeros(3, len(self.centre), dtype=torch.float64)
        for part in pages.parts():
            values, present = self.prepare(part.features(self.aspects))
            counts += present.sum(0)[self.owner]
            sums += values.double().sum(0)
            squares += values.double().square().sum(0)
        mean = sums / counts.clamp(min=1)
        deviation = (squares / counts.clamp(min=1) - mean.square()).clamp(min=0).sqrt()
        self.centre = mean.float()
        # The floor keeps a column that is all but constant in training from swamping the rest.
        floor = torch.cat([d.mean().expand(len(d)) / 10 for d in deviation.split(self._widths)])
        self.scale = torch.where(deviation > 0, 1 / (deviation + floor), 0).float()
        self.hidden.reset_parameters()
        self.output.reset_parameters()

    def prepare(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return torch.cat([columns.of(batch) for columns in self.reads], 1), self.presence(batch)

    def forward(self, prepared: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        values, present = prepared
        centre, scale, owner, weight = self.centre, self.scale, self.owner, self.hidden.weight
        if not self.training and not (given := present.any(0)).all():
            # For speed, skip the columns of aspects that no page has, as in early cascade steps.
            used = given[owner].nonzero()[:, 0]
            values, centre, scale, owner = values[:, used], centre[used], scale[used], owner[used]
            weight = torch.cat([weight[:, used], weight[:, -len(given) :]], 1)
        values = ((values - centre) * scale).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        if self.training:
            present = drop_at_random(present, self._aspect_dropout)
            values = _dropout(values, INPUT_DROPOUT)
        inputs = torch.cat([values * present[:, owner], present], 1)
        hidden = self.activation(nn.functional.linear(inputs, weight, self.hidden.bias))
        if self.training:
            hidden = _dropout(hidden, HIDDEN_DROPOUT)
        return self.output(hidden), present.any(1).float()

    def learner(self) -> Learner:
        return _AveragingLearner(self)


class _AveragingLearner(Learner):
    """Trains a copy with AdamW, and keeps the moving average of its weights in the path."""

    def __init__(self, path: DensePath):
        self._averages = [parameter.data for parameter in path.parameters()]
        self._copy = copy.deepcopy(path).train()
        self._optimiser = torch.optim.AdamW(self._copy.parameters(), LEARNING_RATE, fused=True)
        self._steps = 0

    def step(self, prepared: Any, loss: Loss) -> None:
        loss(self._copy(prepared)[0]).backward()
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._steps += 1
        share = max(1 / AVERAGED_STEPS, min(1, 4 / self._steps))
        for average, parameter in zip(self._averages, self._copy.parameters(), strict=True):
            average.lerp_(parameter.data, share)


def drop_at_random(present: Tensor, chance: float) -> Tensor:
    """Hide aspects from pages, but never all that a page has."""
    kept = present & (torch.rand(present.shape, device=present.device) >= chance)
    return torch.where(kept.any(1, keepdim=True), kept, present)


def _dropout(values: Tensor, chance: float) -> Tensor:
    # Several times faster on a CPU than torch's own, which draws a double for each value.
    return values * (torch.rand_like(values) >= chance) / (1 - chance)
