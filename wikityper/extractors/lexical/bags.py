"""Hashed terms as TF-IDF vectors over a vocabulary, for linear models."""

from typing import NamedTuple

import torch
from torch import Tensor

from wikityper.extractors.lexical.terms import GROUP_BITS, REPEAT_BITS
from wikityper.store.features import Features


class Bags(NamedTuple):
    """The known terms of some pages, end to end."""

    terms: Tensor  # rows of the weights
    values: Tensor
    starts: Tensor  # where each page's terms begin
    known: Tensor  # the share of each page's terms that the vocabulary has

    def pages(self) -> Tensor:
        """The page of each term."""
        ends = self.starts.new_tensor([len(self.terms)])
        return torch.repeat_interleave(torch.diff(self.starts, append=ends))


def bags_of(features: Features, vocabulary: Tensor, rarity: Tensor) -> Bags:
    """`rarity` has a weight for each term of the sorted vocabulary, then one for any other."""
    packed = torch.from_numpy(features.values)
    count, used = len(packed), packed != 0
    pages, packed = torch.repeat_interleave(used.sum(1)), packed[used]
    terms = packed >> REPEAT_BITS
    rows = torch.searchsorted(vocabulary, terms, out_int32=True)
    known = torch.cat([vocabulary, terms.new_zeros(1)])[rows] == terms
    repeats = 1 + 0.75 * (packed & (1 << REPEAT_BITS) - 1)
    values = repeats * rarity[torch.where(known, rows, -1)]
    # Unknown terms count towards a group's length, so a page in a new language says little.
    groups = pages << GROUP_BITS | terms & (1 << GROUP_BITS) - 1
    values = values * torch.bincount(groups, values.square())[groups].rsqrt()
    sizes = torch.bincount(pages[known], minlength=count)
    share = sizes / used.sum(1).clamp(min=1)
    return Bags(rows[known], values[known].float(), (sizes.cumsum(0) - sizes).int(), share)
