"""ENE v8 as arrays, and the tables about it that are shipped here."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from wikityper.corpus.taxonomy.files import load_ene


@cache
def leaves_under() -> np.ndarray:
    """(node, node): whether the second is a leaf at or below the first."""
    ene = load_ene(8)
    under = np.zeros((len(ene), len(ene)), bool)
    for leaf in set(range(len(ene))) - set(ene.parents):
        under[list(ene.lineages[leaf]), leaf] = True
    return under


def is_leaf() -> np.ndarray:
    return leaves_under().diagonal().copy()


def shipped_rows(name: str) -> Iterator[list[str]]:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return (line.split("\t") for line in lines if line and not line.startswith("#"))
