"""Shares that need no guess: those of ENE v9, and those in the user's `ene` column."""

import re
from pathlib import Path

import numpy as np

from wikityper.corpus.io.tables import is_blank
from wikityper.corpus.io.text_files import fault
from wikityper.corpus.taxonomy import Taxonomy, UnknownTypeError
from wikityper.corpus.taxonomy.files import load_ene, read_column
from wikityper.corpus.taxonomy.mapping.ene import is_leaf, leaves_under, shipped_rows


def v9_shares() -> np.ndarray:
    old, new = load_ene(8), load_ene(9)
    changed = dict(shipped_rows("ene_v9_successors.tsv"))
    shares = np.zeros((len(old), len(new)), np.float32)
    for leaf in np.flatnonzero(is_leaf()):
        name = old.nodes[leaf].name
        for successor in changed.get(name, name).split():
            new_name, _, share = successor.partition(":")
            shares[leaf, new.find(new_name)] = float(share or 1)
    return shares


def read_statements(taxonomy: Taxonomy, file: Path) -> dict[int, set[int]]:
    """For each type whose `ene` cell is filled, the ENE nodes that it names."""
    statements: dict[int, set[int]] = {}
    for line, id_, cell in read_column(file, "ene") if file.is_file() else ():
        names = {} if is_blank(cell) else dict.fromkeys(map(str.strip, re.split("[;,|]", cell)))
        try:
            nodes = {load_ene(8).find(name) for name in names if name}
        except UnknownTypeError as error:
            raise fault(f"in the column ene, {error}", file, line) from error
        if nodes:
            statements[taxonomy.position[id_]] = nodes
    return statements


def column_shares(statements: dict[int, set[int]], types: int) -> np.ndarray:
    """Each leaf goes, in equal shares, to the types that name the nearest node above it."""
    ene = load_ene(8)
    named = np.zeros((len(ene), types), np.float32)
    for type_, nodes in statements.items():
        named[list(nodes), type_] = 1
    shares = np.zeros_like(named)
    for node in np.flatnonzero(named.any(axis=1)):  # parents come first, so children overwrite
        shares[leaves_under()[node]] = named[node] / named[node].sum()
    return shares
