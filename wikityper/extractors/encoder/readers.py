"""An encoder with its pooling: a plain one that can be tuned, and a packed one that is fast."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn

from wikityper.extractors.encoder import Encoder, int8
from wikityper.extractors.encoder.checkpoint import Checkpoint
from wikityper.extractors.encoder.packed import Network
from wikityper.extractors.encoder.tokens import Tokenise, tokeniser
from wikityper.extractors.runtime import Runtime

Pooling = Literal["layers", "mean", "cls"]
Opening = tuple[str, str]  # the title, and the title with the text
TokenisedOpening = tuple[int, list[int]]  # where the title ends, and the tokens

HEAD = "head.safetensors"
FADE_TOKENS = 16
# A small batch stays in a core's cache, and a large one repays reading a wide model's weights.
TOKENS_PER_THREAD_AND_CHANNEL = 2
MIN_TOKENS_PER_THREAD = 768  # in fewer, Python takes longer than the products


class Reader(nn.Module):
    """Any Hugging Face encoder, on padded batches."""

    tokens_per_batch = None  # the device's default

    def __init__(self, model: str | Path, max_tokens: int, pooling: Pooling, dtype: torch.dtype):
        super().__init__()
        self.encoder, self.pooling = Encoder(model, max_tokens, dtype), pooling
        self.width = _width(self.encoder.width, pooling)
        if pooling == "layers":
            depth = self.encoder.model.config.num_hidden_layers
            self.encoder.drop_layers_after(_layers_read(model, depth))

    def tokenise(self, inputs: Sequence[Opening]) -> list[TokenisedOpening]:
        return _pages(inputs, self.encoder.tokenise, self.pooling)

    def forward(self, pages: Sequence[TokenisedOpening]) -> Tensor:
        ids, mask = self.encoder.pad([tokens for _, tokens in pages])

        def mean(states: Tensor, weights: Tensor) -> Tensor:
            weights = (mask * weights).float()
            weights = weights / weights.sum(1, keepdim=True).clamp(min=1e-6)
            # On CUDA, torch would need a C compiler for the backward pass of a matrix product here.
            return (weights[..., None] * states).sum(1)

        if self.pooling != "layers":
            states = self.encoder(ids, mask)
            return states[:, 0] if self.pooling == "cls" else mean(states, mask)
        layers = self.encoder.layers(ids, mask)
        places = torch.arange(ids.shape[1], device=ids.device)
        title_ends = torch.tensor([end for end, _ in pages], device=ids.device)[:, None]
        return _three_means(layers[-1], layers[-_reach(len(layers))], places, title_ends, mean)


class PackedReader:
    """The same vectors from an encoder shaped like BERT, with no padding."""

    def __init__(self, checkpoint: Checkpoint, max_tokens: int, pooling: Pooling, runtime: Runtime):
        shape, depth = checkpoint.shape, checkpoint.shape.num_hidden_layers
        if pooling == "layers":
            depth = _layers_read(checkpoint.model, depth)
        self._network, self._pooling = Network(checkpoint, depth, runtime), pooling
        self.width = _width(shape.hidden_size, pooling)
        self._on_cpu = runtime.device.type == "cpu"
        room = shape.max_position_embeddings - shape.first_position
        self._load_tokeniser = partial(tokeniser, checkpoint.model, min(max_tokens, room))

    @property
    def tokens_per_batch(self) -> int | None:
        each = TOKENS_PER_THREAD_AND_CHANNEL * self._network.shape.hidden_size
        return max(each, MIN_TOKENS_PER_THREAD) * torch.get_num_threads() if self._on_cpu else None

    @cached_property
    def _tokenise(self) -> Tokenise:
        """Loaded on first use, since one reader tokenises for all its copies."""
        return self._load_tokeniser()

    def quantise(self) -> None:
        # A last layer that works on first tokens alone costs little, and its errors count most.
        depth = len(self._network.layers) - (self._pooling == "cls")
        int8.quantise(self._network, depth, self._tokenise(int8.calibration_texts()))

    def tokenise(self, inputs: Sequence[Opening]) -> list[TokenisedOpening]:
        return _pages(inputs, self._tokenise, self._pooling)

    def __call__(self, pages: Sequence[TokenisedOpening]) -> Tensor:
        batch = self._network.batch([tokens for _, tokens in pages])
        kept = _reach(len(self._network.layers) + 1) if self._pooling == "layers" else 1
        layers = deque(self._network.states(batch, self._pooling == "cls"), kept)
        if self._pooling == "cls":
            return layers[-1]
        if self._pooling == "mean":
            return batch.mean(layers[-1], torch.ones_like(batch.places))
        ends = torch.tensor([end for end, _ in pages]).to(batch.ids.device, non_blocking=True)
        return _three_means(layers[-1], layers[0], batch.places, ends[batch.owners], batch.mean)


def load_reader(
    model: str | Path, max_tokens: int, pooling: Pooling, runtime: Runtime
) -> Reader | PackedReader:
    """The fastest reader that this model and device allow."""
    checkpoint = Checkpoint.find(model)
    if checkpoint and Network.runs(checkpoint.shape, runtime):
        return PackedReader(checkpoint, max_tokens, pooling, runtime)
    return Reader(model, max_tokens, pooling, runtime.dtype).to(runtime.device).eval()


def _width(hidden: int, pooling: Pooling) -> int:
    return hidden * (3 if pooling == "layers" else 1)


def _layers_read(model: str | Path, depth: int) -> int:
    """The last layers serve the task a model was made for; those below say more about types."""
    tuned = (Path(model) / HEAD).exists()  # and so cut before it was saved
    return depth if tuned else depth - depth // 6


def _reach(states: int) -> int:
    """How far from the end, in so many layers' states, the first words are read."""
    return 1 + states // 5


def _pages(
    inputs: Sequence[Opening], tokenise: Tokenise, pooling: Pooling
) -> list[TokenisedOpening]:
    texts = tokenise([text for _, text in inputs])
    if pooling != "layers":
        return [(0, text) for text in texts]
    titles = tokenise([title for title, _ in inputs])
    return [(len(title) - 1, text) for title, text in zip(titles, texts, strict=True)]


def _three_means(
    top: Tensor,
    middle: Tensor,
    places: Tensor,
    title_ends: Tensor,
    mean: Callable[[Tensor, Tensor], Tensor],
) -> Tensor:
    """Of all tokens, of the title's and of the first words."""
    everything, title = torch.ones_like(places), (places >= 1) & (places < title_ends)
    first_words = torch.exp(-places / FADE_TOKENS)
    return torch.cat([mean(top, everything), mean(top, title), mean(middle, first_words)], 1)
