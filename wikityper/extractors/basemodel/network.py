"""The base model's trained parts: term weights, a head over the encoder, and their mixer."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wikityper.extractors.basemodel.encoder import Tokens
from wikityper.extractors.lexical.bags import bags_of
from wikityper.store.features import Features

# Fixed: a fit would undervalue template rules, as the terms already cover the training wikis'.
TEMPLATE_WEIGHT = 3.0
POOLS = 8
PLACES = 16  # a token's place in its part, in steps of PLACE_STEP
PLACE_STEP = 3
TITLE, OPENING, NAMES = PARTS = range(3)


class TermWeights(nn.Module):
    """A linear model that keeps, for each term, only the few types that it says most about."""

    vocabulary: Tensor
    rarity: Tensor
    types: Tensor
    weights: Tensor
    prior: Tensor

    def __init__(self, terms: int, kept: int, types: int):
        super().__init__()
        self.register_buffer("vocabulary", torch.zeros(terms, dtype=torch.int32))
        self.register_buffer("rarity", torch.ones(terms + 1))
        self.register_buffer("types", torch.zeros(terms, kept, dtype=torch.uint8))
        self.register_buffer("weights", torch.zeros(terms, kept))
        self.register_buffer("prior", torch.zeros(types))

    def forward(self, terms: Features) -> tuple[Tensor, Tensor]:
        """Evidence on top of the prior, and the share of each page's terms that are known."""
        bags, width = bags_of(terms, self.vocabulary, self.rarity), len(self.prior)
        cells = bags.pages()[:, None] * width + self.types.index_select(0, bags.terms).long()
        values = self.weights.index_select(0, bags.terms) * bags.values[:, None]
        sums = torch.bincount(cells.flatten(), values.flatten(), len(terms) * width)
        return sums.view(len(terms), width).float(), bags.known


class Layout(NamedTuple):
    """Where each token of a batch stands."""

    pages: Tensor
    parts: Tensor
    places: Tensor
    firsts: Tensor  # each page's first token

    @classmethod
    def of(cls, pages: Sequence[Tokens]) -> "Layout":
        sizes = torch.tensor(
            [(p.title_end, len(p.text) - p.title_end, len(p.names)) for p in pages]
        ).flatten()
        owners, starts = torch.repeat_interleave(sizes), sizes.cumsum(0) - sizes
        places = torch.arange(len(owners)) - starts[owners]
        return cls(owners // len(PARTS), owners % len(PARTS), places, starts[:: len(PARTS)])


class Head(nn.Module):
    """Learns which tokens to listen to, such as the noun after "is a", and what they say."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, hidden: int, types: int):
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.tokens = nn.Linear(width, hidden)
        self.places = nn.Parameter(torch.zeros(len(PARTS) * PLACES, hidden))
        self.attention = nn.Linear(hidden, POOLS)
        self.summary = nn.Linear(2 * width, hidden)
        self.hidden = nn.Linear(2 * hidden, 2 * hidden)
        self.output = nn.Linear(2 * hidden, types)
        self.direct = nn.Linear(2 * hidden, types, bias=False)
        self.dropout = nn.Dropout(0.2)
        self.eval()

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        pages, parts, places, firsts = (each.to(states.device) for each in layout)
        states = (states - self.centre).mul_(self.scale)

        def sums(values: Tensor) -> Tensor:
            return values.new_zeros(len(firsts), *values.shape[1:]).index_add_(0, pages, values)

        slots = parts * PLACES + (places // PLACE_STEP).clamp(max=PLACES - 1)
        tokens = functional.gelu(self.tokens(states) + functional.embedding(slots, self.places))
        weights = self.attention(tokens).clamp(-20, 20).exp()[:, :, None]
        pooled = sums(weights * tokens.view(len(tokens), POOLS, -1)) / sums(weights)
        mean = sums(states) / sums(torch.ones_like(states[:, :1]))
        summary = self.summary(self.dropout(torch.cat([states[firsts], mean], 1)))
        joined = self.dropout(torch.cat([pooled.flatten(1), summary], 1))
        hidden = self.dropout(functional.gelu(self.hidden(joined)))
        return self.output(hidden) + self.direct(joined)


class CheapEvidence(NamedTuple):
    """What is known of some pages before the encoder has read them."""

    evidence: Tensor  # of the terms
    known: Tensor  # the share of each page's terms that are in the vocabulary
    by_template: Tensor  # 1 for the type that a template stands for

    def take(self, rows: Tensor) -> "CheapEvidence":
        return CheapEvidence(*(each[rows] for each in self))


class Calibrator(nn.Module):
    """Mixes the parts into calibrated scores, weighted by how well the page's language is known."""

    def __init__(self) -> None:
        super().__init__()
        self.alone = nn.Linear(1, 2)  # the weights of the prior and the terms
        self.together = nn.Linear(3, 2)  # of the head and the terms
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def from_terms(self, cheap: CheapEvidence, prior: Tensor) -> Tensor:
        return _weighed(self.alone(cheap.known[:, None]), prior.expand_as(cheap.evidence), cheap)

    def forward(
        self, cheap: CheapEvidence, head: Tensor, split_words: Tensor, foreign: Tensor
    ) -> Tensor:
        """`foreign` is 1 for a language that the encoder never met."""
        signs = torch.stack([cheap.known, split_words, foreign], 1)
        return _weighed(self.together(signs), head, cheap)


def _weighed(log_weights: Tensor, first: Tensor, cheap: CheapEvidence) -> Tensor:
    parts = torch.stack([first, cheap.evidence], 1) * log_weights.exp()[:, :, None]
    return (parts.sum(1) + TEMPLATE_WEIGHT * cheap.by_template).log_softmax(1)
