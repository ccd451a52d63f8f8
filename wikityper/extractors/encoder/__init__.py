"""The transformer runtime that every text-reading extractor shares."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from wikityper.common.errors import InputError
from wikityper.corpus.article import Article
from wikityper.extractors.encoder.tokens import token_ids
from wikityper.extractors.pretrained import DEFAULT_MODEL, from_pretrained, quiet_transformers
from wikityper.extractors.runtime import Runtime
from wikityper.extractors.tuning import TuningSettings

# English, the least dense, averages four; the margin keeps the cut from ever costing a token.
CHARACTERS_PER_TOKEN = 8
# A CPU is fastest while a batch's activations fit its cache; a GPU wants all it can get.
TOKENS_PER_BATCH = {"cpu": 3072, "mps": 8192, "cuda": 65536}


class EncoderSettings(TuningSettings):
    model: str = DEFAULT_MODEL
    # Most of a multilingual model is its vocabulary, of which a batch touches little.
    tune_words: bool = False
    # On a CPU, drawing the masks takes nearly half of a training step.
    dropout: float = Field(0, ge=0, lt=1)

    @classmethod
    def for_tuning_only(cls) -> set[str]:
        return super().for_tuning_only() | {"tune_words", "dropout", "copies"}


def opening(article: Article, max_tokens: int) -> str:
    """The title and as much of the text as `max_tokens` can reach."""
    text = article.text[: max_tokens * CHARACTERS_PER_TOKEN]
    return ". ".join(filter(None, (article.title, text.strip())))


class Encoder(nn.Module):
    """A Hugging Face encoder with its tokenizer. Use one from a single thread at a time."""

    def __init__(self, model: str | Path, max_tokens: int, dtype: torch.dtype = torch.float32):
        super().__init__()
        self.tokenizer: Any = from_pretrained("AutoTokenizer", model)
        # Asked for another type, transformers makes it torch's default meanwhile, in every thread.
        # Left to `use_kernels`, it fetches code from the Hub and runs it when training on CUDA.
        loaded = from_pretrained("AutoModel", model, dtype=torch.float32, use_kernels=False)
        self.model: Any = loaded.to(dtype)
        if self.model.config.is_encoder_decoder:
            raise InputError("the model has a decoder; give an encoder such as BERT", str(model))
        if getattr(self.model, "pooler", None) is not None:
            self.model.pooler = None
        self.width: int = self.model.config.hidden_size
        self.max_tokens = min(max_tokens, self.positions)

    @property
    def positions(self) -> int:
        """The longest sequence the model takes. RoBERTa numbers positions from after padding."""
        reserved = getattr(getattr(self.model, "embeddings", None), "padding_idx", -1) + 1
        return getattr(self.model.config, "max_position_embeddings", 1 << 20) - reserved

    def tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        return token_ids(self.tokenizer, self.max_tokens, texts)

    def pad(self, sequences: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """Token ids and the mask of real tokens, on the model's device."""
        lengths = np.array([len(sequence) for sequence in sequences])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.tokenizer.pad_token_id or 0)
        ids[mask] = np.concatenate(sequences)
        device = self.model.device
        return torch.from_numpy(ids).to(device), torch.from_numpy(mask).to(device)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state

    def layers(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """The embeddings, then the states after each layer."""
        return self.model(ids, attention_mask=mask, output_hidden_states=True).hidden_states

    def drop_layers_after(self, last: int) -> None:
        """Save the work of layers that nothing reads, in models laid out like BERT."""
        layers = getattr(getattr(self.model, "encoder", None), "layer", None)
        if isinstance(layers, nn.ModuleList):
            del layers[last:]
            self.model.config.num_hidden_layers = len(layers)

    def prepare_for_tuning(self, settings: EncoderSettings, runtime: Runtime) -> None:
        self.model.get_input_embeddings().requires_grad_(settings.tune_words)
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = settings.dropout
        if runtime.device.type == "cpu":  # the fused attention's backward pass is slow there
            self.model.set_attn_implementation("eager")

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)


def tokens_per_batch(runtime: Runtime) -> int:
    return TOKENS_PER_BATCH.get(runtime.device.type, TOKENS_PER_BATCH["cpu"])


def batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[np.ndarray]:
    """Positions of sequences of like length, at most `budget` tokens a batch with padding."""
    order = np.argsort(lengths, kind="stable")[::-1]
    start = 0
    while start < len(order):
        size = max(1, budget // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size


@torch.inference_mode()
def run_batches(
    forward: Callable[[np.ndarray], Tensor],
    lengths: Sequence[int],
    width: int,
    runtime: Runtime,
    budget: int | None = None,
) -> np.ndarray:
    """Call `forward` on batches of positions, and return its rows in the first order.

    When the GPU runs out of memory, the remaining batches are halved.
    """
    budget = budget or tokens_per_batch(runtime)
    sizes, waiting = np.array(lengths), np.ones(len(lengths), bool)
    done = []
    while len(left := np.flatnonzero(waiting)):
        try:
            for places in batches_by_length(sizes[left].tolist(), budget):
                batch = left[places]
                done.append((batch, forward(batch)))
                waiting[batch] = False
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
            budget = len(batch) * int(sizes[batch[0]]) // 2
    rows = np.empty((len(lengths), width), np.float32)
    # Copying from the device only now lets the GPU run ahead of Python.
    for batch, vectors in done:
        rows[batch] = vectors.float().cpu().numpy()
    return rows
