"""Shares guessed from the types' names and descriptions."""

from collections.abc import Callable, Sequence

import numpy as np

from wikityper.corpus.mapping.ene import leaves_under
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.corpus.taxonomy_files import load_ene


def guess_shares(
    taxonomy: Taxonomy,
    descriptions: list[str],
    open_types: list[int],
    embed: Callable[[Sequence[str]], np.ndarray],
) -> np.ndarray:
    shares = np.zeros((len(load_ene(8)), len(taxonomy)), np.float32)
    for type_ in open_types:
        for node in load_ene(8).matches(taxonomy.nodes[type_].name):
            shares[leaves_under()[node], type_] = 1
    return shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)
