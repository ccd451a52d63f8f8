"""The direct path from hashed terms to types: a linear model over their TF-IDF."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from wikityper.classifier.dataset import Batch, Dataset
from wikityper.classifier.fusion.paths import Columns, FusionPath, Learner, Loss
from wikityper.extractors.lexical.bags import Bags, bags_of
from wikityper.extractors.lexical.terms import GROUP_BITS, REPEAT_BITS

COUNTED_TERMS = 1 << 21
TERM_DROPOUT = 0.5
LEARNING_RATE = 0.7
DAMPING = 3e-4


class TermsPath(FusionPath):
    vocabulary: Tensor
    rarity: Tensor  # each term's IDF; a last entry stands for all unknown terms
    weights: Tensor

    def __init__(
        self,
        reads: list[Columns],
        types: int,
        max_terms: int,
        min_pages: int = 2,
        groups: Sequence[int] = range(1 << GROUP_BITS),
    ):
        """It learns the terms of these `groups` that at least `min_pages` pages have."""
        super().__init__(reads)
        self._max_terms, self._min_pages, self._groups = max_terms, min_pages, groups
        self.register_buffer("vocabulary", torch.zeros(0, dtype=torch.int32))
        self.register_buffer("rarity", torch.ones(1))
        self.register_buffer("weights", torch.zeros(0, types))

    def initialise(self, pages: Dataset) -> None:
        terms, counts = np.empty(0, np.int32), np.empty(0, np.int32)
        for part in pages.parts(2048):
            values = part.features(self.aspects)[self.aspects[0]].values
            more, more_counts = np.unique(values[values != 0] >> REPEAT_BITS, return_counts=True)
            terms, rows = np.unique(np.concatenate([terms, more]), return_inverse=True)
            counts = np.bincount(rows, np.concatenate([counts, more_counts])).astype(np.int32)
            terms, counts = _commonest(terms, counts, max(COUNTED_TERMS, self._max_terms))
        kept = (counts >= self._min_pages) & np.isin(terms % (1 << GROUP_BITS), self._groups)
        terms, counts = _commonest(terms[kept], counts[kept], self._max_terms)
        self.vocabulary = torch.from_numpy(terms)
        self.rarity = torch.from_numpy(
            np.log(max(1, len(pages)) / np.append(counts, 1)) + 1
        ).float()
        self.weights = torch.zeros(len(terms), self.weights.shape[1])

    def prepare(self, batch: Batch) -> Bags:
        return bags_of(batch[self.aspects[0]], self.vocabulary, self.rarity)

    def forward(self, prepared: Bags) -> tuple[Tensor, Tensor]:
        terms, values, starts, known = prepared
        return _sums(terms, self.weights, starts, values), known

    def learner(self) -> Learner:
        return _SparseAdagrad(self)


class _SparseAdagrad(Learner):
    """Adagrad with one rate per term. It touches only a batch's terms, and keeps no dense state."""

    def __init__(self, path: TermsPath):
        self._path = path
        self._squares = torch.zeros(len(path.weights))

    def step(self, prepared: Bags, loss: Loss) -> None:
        terms, values, starts, _ = prepared
        kept = torch.rand(len(terms)) >= TERM_DROPOUT
        values = values * kept / (1 - TERM_DROPOUT)
        evidence = _sums(terms, self._path.weights, starts, values).requires_grad_()
        (by_page,) = torch.autograd.grad(loss(evidence), evidence)

        pages, values = prepared.pages()[kept], values[kept]
        terms, order = terms[kept].sort(stable=True)
        rows, sizes = terms.unique_consecutive(return_counts=True)
        by_term = _sums(pages[order].long(), by_page, sizes.cumsum(0) - sizes, values[order])
        rows = rows.long()
        self._squares[rows] += torch.linalg.vector_norm(by_term, dim=1).square()
        rates = -LEARNING_RATE / (self._squares[rows].sqrt() + DAMPING)
        self._path.weights.index_add_(0, rows, by_term.mul_(rates[:, None]))


def _sums(rows: Tensor, table: Tensor, starts: Tensor, values: Tensor) -> Tensor:
    return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=values)


def _commonest(terms: np.ndarray, counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    if len(terms) <= most:
        return terms, counts
    kept = np.sort(np.argsort(-counts, kind="stable")[:most])
    return terms[kept], counts[kept]
