"""Hashed words and n-grams of many texts at once, in any script."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from wikityper.common.arrays import rank_in_run
from wikityper.common.hashing import hashes_of, mix
from wikityper.store.features import Features

# A stored term is a hash, then its group, then the rounded-down log2 of how often it occurs.
GROUP_BITS, REPEAT_BITS = 3, 2
_BUCKETS = (1 << 31 - GROUP_BITS - REPEAT_BITS) - 1

_SPACE, _LETTER, _ALONE = range(3)
# Thai to Myanmar, Khmer, kana and Han put no spaces between words, so each character is a token.
UNSPACED = (
    (0xE00, 0x10A0),
    (0x1780, 0x1800),
    (0x3040, 0x3100),
    (0x3400, 0xA000),
    (0x20000, 0x40000),
)
_PLANE = 0x10000


class Terms(NamedTuple):
    """Hashes in order of appearance, each with the number of its text."""

    texts: np.ndarray
    hashes: np.ndarray

    def first(self, count: int) -> "Terms":
        """The first `count` of each text."""
        kept = rank_in_run(self.texts) < count
        return Terms(self.texts[kept], self.hashes[kept])

    def last(self) -> "Terms":
        kept = np.diff(self.texts, append=-1) != 0
        return Terms(self.texts[kept], self.hashes[kept])

    def grams(self, size: int) -> "Terms":
        count = max(0, len(self.texts) - size + 1)
        hashes = self.hashes[:count]
        for offset in range(1, size):
            hashes = mix(hashes) + self.hashes[offset : offset + count]
        kept = self.texts[:count] == self.texts[size - 1 :]
        return Terms(self.texts[:count][kept], hashes[kept])


def characters(texts: Sequence[str]) -> Terms:
    """Lower-case code points, with every digit as 0 and a space around each text."""
    padded = [f" {text.lower()} " for text in texts]
    points = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.uint32)
    points = np.where((points >= ord("0")) & (points <= ord("9")), ord("0"), points)
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in padded])
    return Terms(owners, points.astype(np.uint64))


def words(texts: Sequence[str]) -> Terms:
    owners, points = characters(texts)
    kinds = _kinds()[np.minimum(points, _PLANE)]
    starts = (kinds == _ALONE) | ((kinds == _LETTER) & (np.roll(kinds, 1) != _LETTER))
    kept = kinds != _SPACE
    owners, points, starts = owners[kept], points[kept], starts[kept]
    firsts = np.flatnonzero(starts)
    places = np.arange(len(points)) - firsts[starts.cumsum() - 1]
    return Terms(
        owners[firsts], np.add.reduceat(mix(points | places.astype(np.uint64) << 24), firsts)
    )


def names(lists: Sequence[Sequence[str]]) -> Terms:
    """Each name as one term."""
    owners = np.repeat(np.arange(len(lists)), [len(items) for items in lists])
    return Terms(owners, hashes_of(name for items in lists for name in items))


def stored_terms(hashes: np.ndarray, group: int, salt: int = 0) -> np.ndarray:
    """Terms that occur once. The salt tells kinds of term within a group apart."""
    buckets = (mix(hashes, salt) % _BUCKETS).astype(np.int64) + 1
    return (buckets << GROUP_BITS | group) << REPEAT_BITS


def pack(groups: Sequence[Sequence[Terms]], count: int) -> Features:
    """The distinct terms of each of `count` texts. The classifier scales each group by itself."""
    keys = [
        texts << 32 | stored_terms(hashes, group, salt)
        for group, parts in enumerate(groups)
        for salt, (texts, hashes) in enumerate(parts)
    ]
    distinct, repeats = np.unique(np.concatenate(keys), return_counts=True)
    terms = distinct | np.log2(repeats).astype(np.int64).clip(max=(1 << REPEAT_BITS) - 1)
    counts = np.bincount(distinct >> 32, minlength=count)
    return Features.ragged(terms.astype(np.int32), counts, counts > 0)


@cache
def _kinds() -> np.ndarray:
    """By code point. Marks are letters, or Hindi's vowel signs would split its words."""
    kind_of = {"L": _LETTER, "M": _LETTER, "N": _LETTER, "P": _ALONE, "S": _ALONE}
    kinds = [kind_of.get(unicodedata.category(chr(point))[0], _SPACE) for point in range(_PLANE)]
    table = np.array([*kinds, _ALONE], np.uint8)
    for start, end in UNSPACED:
        table[start:end] = _ALONE
    return table
