"""A classifier that starts from the base model, and to which the user's labels add."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from wikityper.classifier.adapter import BASE, LEXICAL, TEXT, Adapter, AdapterShape
from wikityper.classifier.adapter.fitting import Adaptation
from wikityper.classifier.classifier import DESCRIPTION, Classifier
from wikityper.classifier.dataset import Batch, Dataset
from wikityper.classifier.decisions import DecisionRule, Tuned, count_labels
from wikityper.classifier.decisions.thresholds import MIN_PAGES
from wikityper.classifier.fusion.network import Aspect, Fusion
from wikityper.classifier.fusion.training import MIN_PAGES_TO_STOP
from wikityper.classifier.settings import DecideSettings, TrainSettings
from wikityper.common.files import read_json
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.extractors.runtime import seeded

LABELLED = "labelled"  # the folder of the classifier that the labels trained
# Candidates for how many labels of an ENE type give that classifier half the weight on its pages.
HALF_TRUST_LABELS = (30.0, 100.0, 10.0, 3.0, 1.0, 0.3)  # the first is the default
MAX_SCORE = 0.999  # only a label is certain


class AdaptedClassifier(Classifier):
    """Mixes the adapter's answer with that of the classifier trained on the labels, if any.

    The latter has weight only on the kinds of page that were labelled, so a user who labels towns
    and people still gets rivers typed as rivers.
    """

    def __init__(
        self,
        aspects: Sequence[Aspect],
        taxonomy: Taxonomy,
        adapter: Adapter,
        labelled: Classifier | None,
        tuned: Tuned,
        decide: DecideSettings,
    ):
        self.adapter, self.labelled = adapter, labelled
        train = labelled.settings if labelled else TrainSettings()
        super().__init__(aspects, taxonomy, adapter.shape.types, tuned, train, decide)
        self._columns = [self.types.index(type_) for type_ in labelled.types] if labelled else []

    def _members(self) -> list[Fusion]:
        return []

    def _rule(self, decide: DecideSettings, tuned: Tuned) -> DecisionRule:
        """No calibration: the adapter and the labelled classifier both give probabilities."""
        return DecisionRule(
            decide, tuned, self.types, self.taxonomy, sigmoid=True, calibrates=False
        )

    @classmethod
    def unadapted(cls, ene: Taxonomy, types: list[int], decide: DecideSettings) -> Classifier:
        """The base model as it is."""
        adapter = Adapter(AdapterShape(len(ene), types))
        adapter.shares[types, range(len(types))] = 1
        return cls([Aspect(BASE, len(ene))], ene, adapter, None, _tuned([], types, decide), decide)

    @classmethod
    def adapt(
        cls,
        aspects: Sequence[Aspect],
        taxonomy: Taxonomy,
        adaptation: Adaptation,
        pages: Dataset,
        validation: Dataset,
        train: TrainSettings | None,
        decide: DecideSettings,
        seed: int,
        max_loss: float = 0,
    ) -> "AdaptedClassifier":
        """Without `train` the labels are too few for a network, and only the adapter learns."""
        adapter, everything = adaptation.adapter, pages.plus(validation)
        labelled = None
        if train:
            labelled = Classifier.untrained(aspects, taxonomy, everything, train, decide)
            validation = labelled.fit(pages, validation, seed)
        else:
            read = {BASE: True, LEXICAL: adapter.terms, TEXT: adapter.shape.description_width}
            aspects = [aspect for aspect in aspects if read.get(aspect.name)]
        tuned = _tuned(everything.labels(), adaptation.types, decide)
        self = cls(aspects, taxonomy, adapter, labelled, tuned, decide)
        half = HALF_TRUST_LABELS[0]
        if labelled and train and validation:
            labelled.validate(validation)
            with seeded(seed):
                counts = adaptation.fit(pages)
            half = self._tune_trust(validation, *counts)
            self.measure(validation, max_loss)
            if not train.use_validation:
                return self
            labelled.refit(everything)
        with seeded(seed):
            adapter.set_trust(*adaptation.fit(everything), half)
        return self

    @torch.no_grad()
    def logits(self, batch: Batch, hints: np.ndarray | None = None) -> Tensor:
        batch = self.completed(batch)
        return self._mixed(batch, *self._parts(batch, hints)).clamp(max=MAX_SCORE).logit(1e-7)

    def _parts(self, batch: Batch, hints: np.ndarray | None) -> tuple[Tensor, Tensor]:
        """The adapter's probabilities and the labelled classifier's, shaped like logits."""
        adapted = self.adapter(batch, hints)[:, None, :-1]
        learnt = torch.zeros(len(adapted), *self.shape)
        if self.labelled:
            logits = self.labelled.logits(batch)
            learnt[:, :, self._columns] = self.labelled.rule.members_probabilities(logits)
        return adapted, learnt

    def _mixed(self, batch: Batch, adapted: Tensor, learnt: Tensor) -> Tensor:
        trust = (self.adapter.base(batch) @ self.adapter.trust)[:, None, None]
        # Probability that the labelled classifier leaves unassigned also goes to the adapter.
        return trust * learnt + (1 - trust * learnt.sum(2, keepdim=True).clamp(max=1)) * adapted

    @torch.no_grad()
    def _tune_trust(self, validation: Dataset, labels: Tensor, shortfall: Tensor) -> float:
        halves = HALF_TRUST_LABELS[: None if len(validation) >= MIN_PAGES_TO_STOP else 1]
        losses = dict.fromkeys(halves, 0.0)
        for part in validation.parts():
            batch, targets = part.features(self.names), part.targets(self.types)
            parts = self._parts(batch, None)
            for half in halves:
                self.adapter.set_trust(labels, shortfall, half)
                scores = self._mixed(batch, *parts).mean(1)
                losses[half] += float((scores - targets).square().sum())
        best = min(halves, key=losses.__getitem__)
        self.adapter.set_trust(labels, shortfall, best)
        return best

    def save(self, folder: Path) -> None:
        self._save(folder, self.adapter, adapter=self.adapter.shape, labelled=bool(self.labelled))
        if self.labelled:
            (folder / LABELLED).mkdir()
            self.labelled.save(folder / LABELLED)

    @classmethod
    def _from_saved(cls, saved: dict[str, Any], folder: Path) -> tuple[Classifier, nn.Module]:
        adapter = Adapter(msgspec.convert(saved["adapter"], AdapterShape))
        labelled = Classifier.load(folder / LABELLED) if saved["labelled"] else None
        self = cls(
            saved["aspects"], saved["taxonomy"], adapter, labelled, saved["tuned"], saved["decide"]
        )
        return self, adapter


def load_classifier(folder: Path) -> Classifier:
    is_adapted = "adapter" in (read_json(folder / DESCRIPTION) or {})
    return (AdaptedClassifier if is_adapted else Classifier).load(folder)


def _tuned(labels: Sequence[tuple[int, ...]], types: list[int], decide: DecideSettings) -> Tuned:
    """Label counts for the rule. A type counts as rare only if it has labels, out of many."""
    tuned = count_labels(labels, types)
    most = max(1.0, *tuned.pages)
    tuned.pages = [n if n and len(labels) >= 10 * MIN_PAGES else most for n in tuned.pages]
    tuned.keep_from = decide.precision / 100
    return tuned
