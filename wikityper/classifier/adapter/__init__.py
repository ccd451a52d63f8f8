"""Turns the base model's answer about a page into probabilities of a workspace's types.

In turn: ENE's types are mapped to the workspace's, descriptions tell apart the types that ENE does
not, a rule's hint boosts its type, and a linear model over the wiki's own terms corrects the rest.
"""

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from wikityper.classifier.dataset import Batch
from wikityper.classifier.fusion.paths import Columns
from wikityper.classifier.fusion.terms_path import TermsPath
from wikityper.extractors.lexical import WORD_GROUPS

BASE, LEXICAL, TEXT = "base", "lexical", "text"
# Terms that few pages have, and character n-grams, would only learn each page's own answer.
MAX_TERMS, MIN_PAGES = 100_000, 4
# The terms learn from the answers, so a confident answer is discounted to avoid counting it twice.
ANSWER_DISCOUNT, TERMS_WEIGHT = 0.3, 0.35
USUALLY_KNOWN = 0.25  # the share of a typical page's terms that are in the vocabulary
DESCRIPTION_WEIGHT, DESCRIPTION_FLOOR = 15.0, 0.005
HINT_FLOOR = 0.002  # added first, so that a hint can boost a type that the base model rules out
_TINY = 1e-7


class AdapterShape(msgspec.Struct, frozen=True):
    ene: int  # the width of the base model's answer
    types: list[int]  # positions in the taxonomy
    has_terms: bool = False
    description_width: int = 0
    hint_weight: float = 0.0


class Adapter(nn.Module):
    """Its answers have a column for each type, and a last one for "none of them"."""

    shares: Tensor  # of each ENE type's probability, the part that goes to each column
    usual: Tensor  # the base model's mean answer
    trust: Tensor  # for each ENE type, the weight of the classifier trained on the labels
    descriptions: Tensor  # unit vectors; zero for a type that the mapping serves
    centre: Tensor  # of the pages' text vectors

    def __init__(self, shape: AdapterShape):
        super().__init__()
        self.shape, columns = shape, len(shape.types) + 1
        self.register_buffer("shares", torch.zeros(shape.ene, columns))
        self.register_buffer("usual", torch.full((shape.ene,), 1 / shape.ene))
        self.register_buffer("trust", torch.zeros(shape.ene))
        self.register_buffer("descriptions", torch.zeros(columns, shape.description_width))
        self.register_buffer("centre", torch.zeros(shape.description_width))
        terms = TermsPath([Columns(LEXICAL)], columns, MAX_TERMS, MIN_PAGES, WORD_GROUPS)
        self.terms = terms if shape.has_terms else None

    def set_trust(self, labels: Tensor, shortfall: Tensor, half_trust_labels: float) -> None:
        self.trust = labels / (labels + shortfall + half_trust_labels)

    def base(self, batch: Batch) -> Tensor:
        """The probability of each ENE type."""
        answers = torch.from_numpy(batch[BASE].values).float().softmax(1)
        return torch.where(torch.from_numpy(batch[BASE].present)[:, None], answers, self.usual)

    def unadapted(self, batch: Batch, hints: np.ndarray | None = None) -> Tensor:
        """The answers without the terms model, which trains on them. A negative hint is none."""
        answers = self.base(batch) @ self.shares
        if self.shape.description_width:
            answers = self._described(answers, batch)
        if hints is not None:
            hinted = pad(torch.from_numpy(hints)[:, None] == torch.tensor(self.shape.types), (0, 1))
            weighed = (answers + HINT_FLOOR) * np.exp(self.shape.hint_weight)
            answers = torch.where(hinted, weighed, answers)
        return normalize(answers, 1)

    def forward(self, batch: Batch, hints: np.ndarray | None = None) -> Tensor:
        answers = self.unadapted(batch, hints)
        if self.terms is None:
            return answers
        evidence, known = self.terms(self.terms.prepare(batch))
        # A page of another wiki, whose terms are mostly unknown, keeps the base model's answer.
        own, familiar = (answers + _TINY).log(), (known[:, None] / USUALLY_KNOWN).clamp(max=1)
        change = TERMS_WEIGHT * evidence - ANSWER_DISCOUNT * answers.amax(1, keepdim=True) * own
        return (own + familiar * change).softmax(1)

    def text_vectors(self, batch: Batch) -> Tensor:
        return torch.from_numpy(batch[TEXT].values[:, : len(self.centre)]).float()

    def _described(self, answers: Tensor, batch: Batch) -> Tensor:
        """Scale each described type by the similarity of its description to the page's text."""
        described = self.descriptions.any(1)
        cosines = normalize(self.text_vectors(batch) - self.centre) @ self.descriptions.T
        cosines *= torch.from_numpy(batch[TEXT].present)[:, None]
        likeness = (DESCRIPTION_WEIGHT * cosines).exp()
        return torch.where(described, (answers + DESCRIPTION_FLOOR) * likeness, answers)
