"""Fits an adapter to a wiki: to the user's labels if there are any, and to its own pages."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from wikityper.classifier.adapter import BASE, LEXICAL, TEXT, Adapter, AdapterShape
from wikityper.classifier.dataset import Dataset
from wikityper.classifier.fusion.terms_path import TermsPath
from wikityper.common.spool import Spool
from wikityper.extractors.lexical.bags import Bags
from wikityper.extractors.tuning import softmax_loss

MIN_SHARE = 0.02  # a type is predictable if it gets this share of some ENE type
MAPPING_PAGES = 3.0  # the mapping is a prior worth this many labels of each ENE type
MIN_SAMPLE = 200  # with fewer unlabelled pages, no terms model is trained
EPOCHS, BATCH_SIZE = 3, 128
LABEL_WEIGHT, MAX_LABELLED = 4.0, 5000


@dataclass(frozen=True)
class TypePriors:
    """What is known of the types before any label."""

    shares: Tensor  # shaped (ENE types, taxonomy)
    stated: Tensor  # which ENE types the taxonomy maps explicitly; the rest are guessed
    descriptions: dict[int, Tensor]  # text vectors, by type
    hint_weight: float


@dataclass(frozen=True)
class Sample:
    """Some of the pages without labels."""

    pages: Dataset
    hints: np.ndarray
    stands_for: float  # how many unlabelled pages there are for each of these


class Adaptation:
    def __init__(
        self, priors: TypePriors, sample: Sample, labelled: set[int], representative: bool
    ):
        """Labels are `representative` unless they are corrections, which pick out mistakes."""
        self._priors, self._sample, self._representative = priors, sample, representative
        mapped = (priors.shares.amax(0) >= MIN_SHARE).nonzero()[:, 0].tolist()
        hinted = np.unique(sample.hints[sample.hints >= 0]).tolist()
        self.types = sorted({*mapped, *priors.descriptions, *hinted, *labelled})
        self._has_labels = pad(torch.tensor([each in labelled for each in self.types]), (0, 1))
        has_terms = LEXICAL in sample.pages.aspects and len(sample.pages) >= MIN_SAMPLE
        width = max(map(len, priors.descriptions.values()), default=0)
        shape = AdapterShape(len(priors.shares), self.types, has_terms, width, priors.hint_weight)
        self.adapter = Adapter(shape)
        sums = (self._base(part).sum(0) for part in sample.pages.parts())
        self._unlabelled = sample.stands_for * sum(sums, torch.zeros(shape.ene))
        if width:
            self._set_descriptions()

    def fit(self, labelled: Dataset) -> tuple[Tensor, Tensor]:
        """Returns, for each ENE type, the number of its labels and their `_shortfall`."""
        adapter, priors = self.adapter, self._priors
        products = (self._base(part).T @ self._targets(part) for part in labelled.parts())
        counts = sum(products, torch.zeros_like(adapter.shares))  # by ENE type and label
        labels, pages = counts.sum(1), counts.sum(1) + self._unlabelled
        shortfall = self._shortfall(labels, pages)
        mapping = _with_none(priors.shares[:, self.types])
        # Pages the user left out are unlikely to be of a labelled type: drop such guessed shares.
        unlabelled = _with_none((mapping * (priors.stated[:, None] | ~self._has_labels))[:, :-1])
        if not self._representative:
            unlabelled = mapping
        shares = counts + shortfall[:, None] * unlabelled + MAPPING_PAGES * mapping
        adapter.shares, adapter.usual = normalize(shares, 1), normalize(pages, 1, 0)
        if adapter.terms is not None:
            self._fit_terms(adapter.terms, labelled)
        return labels, shortfall

    def _base(self, pages: Dataset) -> Tensor:
        return self.adapter.base(pages.features([BASE]))

    def _targets(self, pages: Dataset) -> Tensor:
        return pad(normalize(pages.targets(self.types), 1), (0, 1))

    def _shortfall(self, labels: Tensor, pages: Tensor) -> Tensor:
        """How many more labels each ENE type would have, were it labelled at the median rate.

        A user who labels only towns gives a few to pages that look like provinces. Those few must
        not turn all provinces into towns, as labels of most provinces would.
        """
        if not self._representative:
            return pages - labels
        rates, order = (labels / pages.clamp(min=1e-9)).sort()
        usual = rates[torch.searchsorted(labels[order].cumsum(0), labels.sum() / 2)]
        expected = usual * pages
        return (expected - labels - expected.sqrt()).clamp(min=0)

    def _set_descriptions(self) -> None:
        adapter, pages = self.adapter, self._sample.pages.having([TEXT])
        sums = (adapter.text_vectors(part.features([TEXT])).sum(0) for part in pages.parts())
        adapter.centre = sum(sums, adapter.centre) / max(1, len(pages))
        vectors = torch.stack(list(self._priors.descriptions.values()))
        # Remove what descriptions share: their mean, shrunk towards the pages' if they are few.
        centre = (vectors.sum(0) + adapter.centre) / (len(vectors) + 1)
        columns = [self.types.index(type_) for type_ in self._priors.descriptions]
        adapter.descriptions[columns] = normalize(vectors - centre)

    def _fit_terms(self, path: TermsPath, labelled: Dataset) -> None:
        """Pages that share a category, a template or a phrase correct each other's answers."""
        adapter, sample = self.adapter, self._sample
        path.initialise(sample.pages)
        batches: Spool[tuple[Bags, Tensor, float]] = Spool(sample.pages.scratch)
        totals = torch.ones(len(self.types) + 1)
        shuffled = sample.pages.subset(torch.randperm(len(sample.pages)).numpy())
        for part in shuffled.parts(BATCH_SIZE):
            batch = part.features(part.aspects)
            targets = adapter.unadapted(batch, sample.hints[part.rows])
            batches.append((path.prepare(batch), targets, len(part) / BATCH_SIZE))
            totals += targets.sum(0)
        chosen = torch.randperm(len(labelled))[:MAX_LABELLED].numpy()
        for part in labelled.subset(chosen).parts(BATCH_SIZE):
            weight = LABEL_WEIGHT * len(part) / BATCH_SIZE
            batches.append((path.prepare(part.features([LEXICAL])), self._targets(part), weight))
        prior = normalize(totals, 1, 0).log()

        def loss(evidence: Tensor, targets: Tensor, weight: float) -> Tensor:
            return weight * softmax_loss(evidence + prior, targets)

        learner = path.learner()
        for _ in range(EPOCHS):
            for number in torch.randperm(len(batches)).tolist():
                bags, targets, weight = batches[number]
                learner.step(bags, partial(loss, targets=targets, weight=weight))


def _with_none(shares: Tensor) -> Tensor:
    return torch.cat([shares, (1 - shares.sum(1, keepdim=True)).clamp(min=0)], 1)
