"""Text to token ids, exactly as `transformers` gives them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from wikityper.extractors.pretrained import DEFAULT_MODEL, file_of, from_pretrained, loading

Tokenise = Callable[[Sequence[str]], list[list[int]]]


def tokeniser(model: str | Path, max_tokens: int) -> Tokenise:
    # `transformers` rebuilds most models' tokenizers, in ways that can change the ids. The
    # default's it takes as it is, so its seconds of start-up can be spared.
    if model != DEFAULT_MODEL or not (file := file_of(model, "tokenizer.json")):
        return partial(token_ids, from_pretrained("AutoTokenizer", model), max_tokens)
    with loading(model):
        tokenizer = Tokenizer.from_buffer(file.read_bytes())
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return lambda texts: [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]


def token_ids(tokenizer: Any, max_tokens: int, texts: Sequence[str]) -> list[list[int]]:
    if not texts:
        return []
    return tokenizer(
        list(texts),
        truncation=True,
        max_length=max_tokens,
        return_attention_mask=False,
        return_token_type_ids=False,
    )["input_ids"]
