"""Maps the leaves of ENE v8, which the base model predicts, to a user's own types.

An `ene` column in the taxonomy settles it (`stated`). Otherwise a type's name and description are
split into phrases (`items`). Each phrase is matched to a sense in the shipped lexicon (`matching`),
and each sense covers some leaves (`cover`). These are the type's claims (`claims`), and each leaf
is shared out among the types that claim it (`guess`).
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wikityper.corpus.io.tables import is_blank
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.corpus.taxonomy.files import read_column
from wikityper.corpus.taxonomy.mapping.ene import is_leaf
from wikityper.corpus.taxonomy.mapping.guess import guess_shares
from wikityper.corpus.taxonomy.mapping.stated import column_shares, read_statements, v9_shares
from wikityper.corpus.taxonomy.mapping.wording import readable_names

MAX_DESCRIPTION = 1000  # characters


class Mapping(NamedTuple):
    # (ENE v8 node, user's type), by position. Inner ENE nodes have rows of zeros. What a row
    # lacks of 1 is "none of the user's types".
    shares: np.ndarray
    stated: np.ndarray  # for each ENE node: its row is certain, not guessed from words


def map_ene(
    taxonomy: Taxonomy, file: Path, embed: Callable[[Sequence[str]], np.ndarray]
) -> Mapping:
    """`embed` gives unit sentence vectors, and is only called for words that the lexicon lacks."""
    if taxonomy.ene_version:
        shares = np.diag(is_leaf()).astype(np.float32) if taxonomy.ene_version == 8 else v9_shares()
        return Mapping(shares, is_leaf())
    statements = read_statements(taxonomy, file)
    shares = column_shares(statements, len(taxonomy))
    stated = shares.sum(axis=1) > 0
    open_types = [type_ for type_ in range(len(taxonomy)) if type_ not in statements]
    if open_types and (is_leaf() & ~stated).any():
        guessed = guess_shares(taxonomy, _descriptions(taxonomy, file), open_types, embed)
        shares[~stated] = guessed[~stated]
    return Mapping(shares, stated)


def type_descriptions(taxonomy: Taxonomy, file: Path) -> list[str]:
    """For each node, its name in plain words, with its description if it has one."""
    pairs = zip(readable_names(taxonomy), _descriptions(taxonomy, file), strict=True)
    return [f"{', '.join(path)}: {text}" if text else ", ".join(path) for path, text in pairs]


def _descriptions(taxonomy: Taxonomy, file: Path) -> list[str]:
    is_own = file.is_file() and not taxonomy.ene_version
    cells = read_column(file, "description", "definition") if is_own else ()
    written = {id_: text for _, id_, text in cells}
    texts = (written.get(node.id, "")[:MAX_DESCRIPTION] for node in taxonomy.nodes)
    return ["" if is_blank(text) else text for text in texts]
