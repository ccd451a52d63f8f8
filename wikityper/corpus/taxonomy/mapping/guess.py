"""Sharing each ENE leaf out among the types whose names and descriptions claim it."""

from collections.abc import Callable, Sequence

import numpy as np

from wikityper.corpus.taxonomy import Taxonomy
from wikityper.corpus.taxonomy.mapping.claims import find_claims
from wikityper.corpus.taxonomy.mapping.cover import SURE
from wikityper.corpus.taxonomy.mapping.ene import is_leaf

_SMALLEST = 0.08  # of the strongest claim; weaker ones get nothing


def guess_shares(
    taxonomy: Taxonomy,
    descriptions: list[str],
    open_types: list[int],
    embed: Callable[[Sequence[str]], np.ndarray],
) -> np.ndarray:
    """(ENE node, type). Only `open_types` get shares."""
    claims = find_claims(taxonomy, descriptions, embed)
    is_open = np.isin(np.arange(len(taxonomy)), open_types)[:, None].astype(np.float64)
    whole = claims.whole * is_open
    # A sure claim beats a doubtful one, and of sure ones the narrowest wins.
    weights = _prefer_descendants(taxonomy, (whole**4 / np.sqrt(claims.breadth)) ** 6)
    weights *= weights >= _SMALLEST * weights.max(axis=0)
    # A fairly sure claim is as good as certain, and a faint one as good as none.
    total = np.interp(whole.max(axis=0), (0.3, SURE), (0, 1))
    rest = _prefer_descendants(taxonomy, claims.rest * is_open)
    shares = _with_parts(_scaled(weights, total) + _scaled(rest, 1 - total), claims.part * is_open)
    return (shares * is_leaf()).T.astype(np.float32)


def _prefer_descendants(taxonomy: Taxonomy, weights: np.ndarray) -> np.ndarray:
    """Drop a type's claim where one of its descendants has nearly as strong a one."""
    below, kept = np.zeros_like(weights), weights.copy()
    for type_, parent in reversed(list(enumerate(taxonomy.parents))):
        kept[type_, below[type_] >= weights[type_] / 2] = 0
        if parent is not None:
            below[parent] = np.max([below[parent], below[type_], weights[type_]], axis=0)
    return kept


def _with_parts(shares: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Make room for types that are only a part of a leaf, as Actor is of Person."""
    parts = parts * (shares < 0.5)
    claimed, largest, covered = parts.sum(axis=0), parts.max(axis=0), shares.sum(axis=0)
    # The type of the whole stays ahead, unless one part is most of the leaf.
    left = np.maximum(1 - claimed, np.where(largest < 0.5, 1.5 * largest, 0))
    beside_whole = claimed / (claimed + left)
    # With no such type, the more parts there are, the likelier they are meant to be all.
    alone = np.minimum(1, claimed * (parts > 0).sum(axis=0))
    taken = covered * beside_whole + (1 - covered) * alone
    return shares * (1 - beside_whole) + _scaled(parts, taken)


def _scaled(weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Columns that sum to `totals`, or stay zero."""
    sums = weights.sum(axis=0)
    return weights / np.where(sums > 0, sums, 1) * totals
