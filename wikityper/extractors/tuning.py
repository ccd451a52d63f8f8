"""The training loop of every extractor that learns from labels."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wikityper.common.files import atomic
from wikityper.common.progress import progress
from wikityper.common.settings import Settings
from wikityper.extractors.runtime import Runtime, seeded

CHECKPOINT_SECONDS = 300
LOG_FLOOR = -12.0
MAX_GRADIENT_NORM = 1.0
WARM_UP_SHARE = 0.1


class TuningSettings(Settings):
    epochs: PositiveInt = 3
    batch_size: PositiveInt = 32
    micro_batch: PositiveInt = 64  # a larger batch is taken in parts, to fit in memory
    learning_rate: PositiveFloat = 1e-4
    head_learning_rate: PositiveFloat = 1e-3  # for weights that are not pretrained
    warmup_steps: PositiveInt = 500  # at most a tenth of all steps
    min_steps: PositiveInt = 1  # with few labels, epochs are added to reach it
    max_steps: PositiveInt | None = None

    @classmethod
    def for_tuning_only(cls) -> set[str]:
        """The settings that a frozen model's vectors do not depend on."""
        return set(TuningSettings.model_fields)


def multi_hot(types: Sequence[Sequence[int]], size: int, device: torch.device) -> Tensor:
    targets = torch.zeros(len(types), size)
    rows = [row for row, positions in enumerate(types) for _ in positions]
    targets[rows, [position for positions in types for position in positions]] = 1
    return targets.to(device)


def softmax_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy in which a page's several labels share its probability."""
    return nn.functional.cross_entropy(logits.float(), targets / targets.sum(1, keepdim=True))


def minimise(loss_of: Callable[[], Tensor], parameters: Iterable[Tensor], **options: Any) -> None:
    """Fit a few parameters to all their data at once, with L-BFGS."""
    optimiser = torch.optim.LBFGS(parameters, line_search_fn="strong_wolfe", **options)

    def closure() -> Tensor:
        optimiser.zero_grad()
        loss = loss_of()
        loss.backward()
        return loss

    optimiser.step(closure)


def subset(entities: np.ndarray, number: int, count: int) -> np.ndarray:
    """The examples for member `number` of an ensemble; each leaves out a different fold."""
    kept = np.flatnonzero(entities % np.uint64(count) != number)
    return kept if len(kept) else np.arange(len(entities))


def verdict(hidden: Tensor, log_probabilities: Tensor) -> Tensor:
    """A supervised vector: the hidden state, then each type's log-probability of being a label."""
    return torch.cat([hidden.float(), log_probabilities.float().clamp(min=LOG_FLOOR)], 1)


def tune(
    network: nn.Module,
    loss_of: Callable[[np.ndarray], Tensor],
    count: int,
    settings: TuningSettings,
    *,
    pretrained: Sequence[nn.Module] = (),
    name: str,
    runtime: Runtime,
    seed: int,
    scratch: Path,
) -> None:
    """Train with AdamW, warm-up then linear decay, clipping and mixed precision.

    `loss_of` gets the numbers, below `count`, of a batch's examples. A killed run carries on
    from its last checkpoint in `scratch`, and ends with the weights it would have had.
    """
    network.to(runtime.device).train()
    slow = {parameter for module in pretrained for parameter in module.parameters()}
    trained = {key: p for key, p in network.named_parameters() if p.requires_grad}
    rates = settings.learning_rate, settings.head_learning_rate
    groups = [[p for p in trained.values() if (p in slow) == kind] for kind in (True, False)]
    optimiser = torch.optim.AdamW([{"params": group} for group in groups], fused=True)

    steps_per_epoch = math.ceil(count / settings.batch_size)
    steps = max(settings.epochs * steps_per_epoch, settings.min_steps)
    steps = min(steps, settings.max_steps or steps)
    warm_up = min(settings.warmup_steps, math.ceil(steps * WARM_UP_SHARE))
    checkpoint = _Checkpoint(scratch / f"{name}.safetensors", network, optimiser)
    first, micro_batch = checkpoint.restore(), settings.micro_batch
    with progress(f"fit:{name}", steps - first, "steps") as bar:
        for step in range(first, steps):
            epoch, place = divmod(step, steps_per_epoch)
            if place == 0 or step == first:
                order = np.random.default_rng([seed, epoch]).permutation(count)
            scale = min((step + 1) / warm_up, (steps - step) / max(1, steps - warm_up))
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * scale
            batch = order[place * settings.batch_size :][: settings.batch_size]
            # Seeded at each step, so that dropout is the same after a restart.
            with seeded(seed << 32 | step, runtime.device):
                micro_batch = _backward(loss_of, batch, micro_batch, optimiser, runtime)
            nn.utils.clip_grad_norm_(trained.values(), MAX_GRADIENT_NORM)
            optimiser.step()
            optimiser.zero_grad()
            checkpoint.save_if_due(step + 1)
            bar.update()
    network.eval()


def _backward(
    loss_of: Callable[[np.ndarray], Tensor],
    batch: np.ndarray,
    size: int,
    optimiser: torch.optim.Optimizer,
    runtime: Runtime,
) -> int:
    """Sum a batch's gradients in parts of this size, halved until they fit. Returns that size."""
    while True:
        try:
            for part in np.array_split(batch, math.ceil(len(batch) / size)):
                with runtime.autocast():
                    loss = loss_of(part) * len(part) / len(batch)
                loss.backward()
            return size
        except torch.OutOfMemoryError:
            if len(part) == 1:
                raise
            size = math.ceil(len(part) / 2)
            optimiser.zero_grad()


class _Checkpoint:
    """The trained weights, buffers and optimiser state after some step."""

    def __init__(self, path: Path, network: nn.Module, optimiser: torch.optim.Optimizer):
        self.path, self.optimiser = path, optimiser
        self.weights = dict(network.named_buffers()) | {
            key: p.data for key, p in network.named_parameters() if p.requires_grad
        }
        self.saved_at = time.monotonic()

    def save_if_due(self, steps_done: int) -> None:
        if time.monotonic() - self.saved_at < CHECKPOINT_SECONDS:
            return
        tensors = {f"weights/{key}": value for key, value in self.weights.items()}
        for index, state in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{key}": value for key, value in state.items()}
        tensors["steps"] = torch.tensor(steps_done)
        with atomic(self.path) as draft:
            save_file({key: value.contiguous() for key, value in tensors.items()}, draft)
        self.saved_at = time.monotonic()

    def restore(self) -> int:
        """Load the checkpoint if there is one, and return the number of steps done."""
        if not self.path.exists():
            return 0
        tensors = load_file(self.path)
        for key, value in self.weights.items():
            value.copy_(tensors[f"weights/{key}"])
        saved = self.optimiser.state_dict()
        for key, value in tensors.items():
            if key.startswith("optimiser/"):
                _, index, part = key.split("/")
                saved["state"].setdefault(int(index), {})[part] = value
        self.optimiser.load_state_dict(saved)
        return int(tensors["steps"])
