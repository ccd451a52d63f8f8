"""BERT's forward pass over sequences that lie end to end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wikityper.extractors.encoder.attention import BlockAttention, FlashAttention
from wikityper.extractors.encoder.checkpoint import Checkpoint, Shape
from wikityper.extractors.runtime import Runtime

Step = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Dense:
    weight: Tensor
    bias: Tensor

    def __call__(self, states: Tensor) -> Tensor:
        return functional.linear(states.to(self.weight.dtype), self.weight, self.bias)


@dataclass(frozen=True)
class FeedForward:
    up: Dense
    down: Dense

    def __call__(self, states: Tensor) -> Tensor:
        return self.down(functional.gelu(self.up(states)))


@dataclass(frozen=True)
class Layer:
    project: Step  # to queries, keys and values
    merge: Step
    first_norm: Step
    feed_forward: Step
    second_norm: Step


class Batch:
    """Sequences end to end, on a device."""

    def __init__(self, sequences: Sequence[list[int]], shape: Shape, device: torch.device):
        lengths = np.array([len(sequence) for sequence in sequences])
        ids = np.fromiter(chain.from_iterable(sequences), np.int64, lengths.sum())
        starts = lengths.cumsum() - lengths
        owners = np.arange(len(lengths)).repeat(lengths)
        positions = places = np.arange(len(ids)) - starts[owners]
        if shape.first_position:  # RoBERTa does not count a padding token that stands in the text
            counted = ids != shape.pad_token_id
            before = counted.cumsum() - counted
            positions = (before - before[starts][owners] + 1) * counted + shape.pad_token_id
        self.ids, self.positions, self.places, self.owners, self.starts = (
            torch.from_numpy(values).to(device, non_blocking=True)
            for values in (ids, positions, places, owners, starts)
        )
        heads = shape.num_attention_heads
        self.attend = (
            FlashAttention(lengths, heads, device)
            if device.type == "cuda"
            else BlockAttention(lengths, heads)
        )

    def mean(self, states: Tensor, weights: Tensor) -> Tensor:
        """Each sequence's weighted mean."""
        weights = weights.float()
        rows = torch.arange(len(states), device=states.device)

        def sums(values: Tensor) -> Tensor:
            return functional.embedding_bag(
                rows, values, self.starts, mode="sum", per_sample_weights=weights
            )

        return sums(states.float()) / sums(torch.ones_like(weights)[:, None]).clamp(min=1e-6)


class Network:
    """A checkpoint's embeddings and its first `depth` layers."""

    def __init__(self, checkpoint: Checkpoint, depth: int, runtime: Runtime):
        self.shape, self._runtime = checkpoint.shape, runtime
        # Between the products, a CPU is faster in float32 and a GPU in its smaller type.
        self._dtype = torch.float32 if runtime.device.type == "cpu" else runtime.dtype
        # Left in the file on a CPU, which then reads only the words that occur.
        self._words = checkpoint["embeddings.word_embeddings.weight"].to(runtime.device)
        positions = checkpoint["embeddings.position_embeddings.weight"].float()
        segment = checkpoint["embeddings.token_type_embeddings.weight"][0]
        self._positions = (positions + segment).to(runtime.device, self._dtype)
        self._norm = self._layer_norm(checkpoint, "embeddings.LayerNorm")
        self.layers = [self._layer(checkpoint, f"encoder.layer.{n}") for n in range(depth)]

    @staticmethod
    def runs(shape: Shape, runtime: Runtime) -> bool:
        return runtime.device.type == "cpu" or FlashAttention.suits(runtime, shape.head_width)

    def _layer(self, checkpoint: Checkpoint, name: str) -> Layer:
        def dense(*parts: Tensor) -> Dense:
            return Dense(*(part.to(self._runtime.device, self._runtime.dtype) for part in parts))

        roles = [checkpoint.affine(f"{name}.attention.self.{r}") for r in ("query", "key", "value")]
        scale = self.shape.head_width**-0.5
        joined = (torch.cat([q.float() * scale, k, v]) for q, k, v in zip(*roles, strict=True))
        return Layer(
            dense(*joined),
            dense(*checkpoint.affine(f"{name}.attention.output.dense")),
            self._layer_norm(checkpoint, f"{name}.attention.output.LayerNorm"),
            FeedForward(
                dense(*checkpoint.affine(f"{name}.intermediate.dense")),
                dense(*checkpoint.affine(f"{name}.output.dense")),
            ),
            self._layer_norm(checkpoint, f"{name}.output.LayerNorm"),
        )

    def _layer_norm(self, checkpoint: Checkpoint, name: str) -> Step:
        gain, bias = (
            part.to(self._runtime.device, self._dtype) for part in checkpoint.affine(name)
        )
        epsilon = self.shape.layer_norm_eps
        return lambda states: functional.layer_norm(states, gain.shape, gain, bias, epsilon)

    def batch(self, sequences: Sequence[list[int]]) -> Batch:
        return Batch(sequences, self.shape, self._runtime.device)

    def states(self, batch: Batch, first_only: bool = False) -> Iterator[Tensor]:
        """The embeddings, then the states after each layer.

        With `first_only`, the last layer works out only each sequence's first token.
        """
        words = functional.embedding(batch.ids, self._words).to(self._dtype)
        states = self._norm(words.add_(functional.embedding(batch.positions, self._positions)))
        yield states
        for layer in self.layers:
            narrow = first_only and layer is self.layers[-1]
            contexts = batch.attend(layer.project(states), narrow)
            if narrow:
                contexts, states = contexts[batch.starts], states[batch.starts]
            states = layer.first_norm(layer.merge(contexts).to(self._dtype).add_(states))
            states = layer.second_norm(layer.feed_forward(states).to(self._dtype).add_(states))
            yield states
