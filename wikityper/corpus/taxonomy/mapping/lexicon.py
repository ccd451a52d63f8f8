"""The shipped phrases for kinds of thing, and what each covers of ENE v8."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from wikityper.corpus.taxonomy.files import load_ene
from wikityper.corpus.taxonomy.mapping.ene import leaves_under, shipped_rows
from wikityper.corpus.taxonomy.mapping.wording import key

# Two senses that cover nothing: "anything else", and words such as "famous" that name no kind.
REST, NOTHING = 0, 1


class Lexicon(NamedTuple):
    """A sense is a row of lexicon.tsv, known by its position."""

    phrases: list[str]  # the English ones: rare foreign words embed close to any other rare word
    senses: dict[str, list[int]]  # by a phrase's key, the usual one first
    confidence: np.ndarray  # (sense, ENE node): that the sense takes in the leaf
    extent: np.ndarray  # (sense, ENE node): the part of the leaf's pages that it takes in

    def has(self, text: str) -> bool:
        return key(text) in self.senses

    def names_a_kind(self, text: str) -> bool:
        return self.senses.get(key(text), [NOTHING])[0] not in (REST, NOTHING)


@cache
def load_lexicon() -> Lexicon:
    rows = [(nodes, phrases.split(", ")) for nodes, phrases in shipped_rows("lexicon.tsv")]
    written = {key(phrase) for _, phrases in rows for phrase in phrases}
    for node in load_ene(8).nodes:
        if key(node.name) not in written:
            rows.append((node.name, [node.name.replace("_", " ").lower()]))
    senses: dict[str, list[int]] = {}
    for sense, (_, phrases) in enumerate(rows):
        for phrase_key in dict.fromkeys(map(key, phrases)):
            senses.setdefault(phrase_key, []).append(sense)
    for english, words in shipped_rows("lexicon_foreign.tsv"):
        for word in words.split(", "):
            senses.setdefault(key(word), senses[key(english)])
    confidence, extent = np.stack([_cover(nodes) for nodes, _ in rows], axis=1)
    listed = dict.fromkeys(phrase for _, phrases in rows for phrase in phrases)
    return Lexicon(list(listed), senses, confidence, extent)


def _cover(nodes: str) -> np.ndarray:
    """A row's confidence and extent, for each ENE node."""
    ene = load_ene(8)
    cover = np.zeros((2, len(ene)), np.float32)
    if nodes not in ("REST", "NOTHING"):
        for minus, name, mark, number in re.findall(r"(-?)(\w+)(?:([:?])([\d.]+))?", nodes):
            confidence, extent = (float(number) if mark == sign else 1.0 for sign in "?:")
            cover[:, leaves_under()[ene.find(name)]] = 0 if minus else [[confidence], [extent]]
    return cover
