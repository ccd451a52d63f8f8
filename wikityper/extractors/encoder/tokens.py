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
    if model == DEFAULT_MODEL and (file := file_of(model, "tokenizer.json")):
        with loading(model):
            tokenizer, side = Tokenizer.from_buffer(file.read_bytes()), "right"
    elif (wrapper := from_pretrained("AutoTokenizer", model)).is_fast:
        # The wrapper would also work out offsets and build lists in Python, too slowly for a GPU.
        tokenizer, side = wrapper.backend_tokenizer, wrapper.truncation_side
    else:
        return partial(token_ids, wrapper, max_tokens)
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens, direction=side)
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
