"""The base model's frozen multilingual encoder, which gives a state for every token."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor

from wikityper.common.errors import InputError
from wikityper.extractors.basemodel.excerpt import Excerpt
from wikityper.extractors.encoder import int8
from wikityper.extractors.encoder.checkpoint import Checkpoint
from wikityper.extractors.encoder.packed import Network
from wikityper.extractors.pretrained import loading
from wikityper.extractors.runtime import Runtime

FILES = ("config.json", "tokenizer.json", "model.safetensors")
TITLE_TOKENS = 14
# Japanese, Turkish or Hindi name the type at the sentence's end, so a long one loses its middle.
OPENING_TOKENS, ENDING_TOKENS = 34, 12
NAME_TOKENS = 18
SHOWN_CATEGORIES = 3


class Tokens(NamedTuple):
    """An article as two sequences, so that teaching can hide the second."""

    text: list[int]  # the title and the opening
    title_end: int
    names: list[int]  # the infobox and the categories; empty if it has none
    split_words: float  # the share of the opening's tokens that are no whole word


class TokenEncoder:
    """Keeps no state, so threads can share one."""

    def __init__(self, folder: Path, depth: int, runtime: Runtime):
        if not (checkpoint := Checkpoint.find(folder)):
            raise InputError("the base model's encoder is damaged; delete it and run again", folder)
        with loading(folder):
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._start, *_, self._stop, self._end = self._tokenizer.encode(".").ids
        # The packed network is the only one here, and it does not run on every GPU.
        runtime = runtime if Network.runs(checkpoint.shape, runtime) else Runtime.choose("cpu")
        self.runtime, self.width = runtime, checkpoint.shape.hidden_size
        self._network = Network(checkpoint, depth, runtime)
        if runtime.int8:
            texts = self._tokenizer.encode_batch_fast(int8.calibration_texts())
            room = checkpoint.shape.max_position_embeddings - checkpoint.shape.first_position
            int8.quantise(self._network, depth, [text.ids[:room] for text in texts])

    def tokenise(self, excerpts: Sequence[Excerpt]) -> list[Tokens]:
        parts = [text for e in excerpts for text in (e.title, e.opening, _names(e))]
        encoded = iter(self._tokenizer.encode_batch(parts, add_special_tokens=False))
        pages = []
        for title, opening, names in zip(encoded, encoded, encoded, strict=True):
            first, words = [self._start, *title.ids[:TITLE_TOKENS], self._stop], opening.ids
            whole = len(set(opening.word_ids)) - opening.tokens.count("[UNK]")
            split_words = 1 - whole / len(words) if words else 0.0
            if len(words) > OPENING_TOKENS + ENDING_TOKENS:
                words = words[:OPENING_TOKENS] + words[-ENDING_TOKENS:]
            second = [self._start, *names.ids[:NAME_TOKENS], self._end] if names.ids else []
            pages.append(Tokens([*first, *words, self._end], len(first), second, split_words))
        return pages

    def states(self, pages: Sequence[Tokens]) -> Tensor:
        """The token states of each page's text and then its names, concatenated."""
        sequences = [part for page in pages for part in (page.text, page.names) if part]
        return deque(self._network.states(self._network.batch(sequences)), 1)[0].to(torch.float32)


def _names(excerpt: Excerpt) -> str:
    """Categories of a year, such as "1950 births", say little, so they come last."""
    categories = sorted(excerpt.categories, key=lambda name: any(map(str.isdigit, name)))
    return "; ".join(filter(None, [excerpt.infobox, *categories[:SHOWN_CATEGORIES]]))
