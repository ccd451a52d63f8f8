"""The trained classifier: fusion networks and a decision rule."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wikityper.classifier.cascade import Cascade, steps_of, tune_cascade
from wikityper.classifier.dataset import Batch, Dataset
from wikityper.classifier.decisions import Choice, DecisionRule, Tuned, count_labels
from wikityper.classifier.decisions.pooling import pooled
from wikityper.classifier.fusion.network import Aspect, Fusion
from wikityper.classifier.fusion.training import Trainer
from wikityper.classifier.scorer import micro_score
from wikityper.classifier.settings import DecideSettings, TrainSettings
from wikityper.common.errors import InputError
from wikityper.common.files import read_json, write_json
from wikityper.common.hashing import stable_sample
from wikityper.corpus.taxonomy import Node, Taxonomy
from wikityper.extractors.runtime import seeded
from wikityper.extractors.tuning import subset

MAX_VALIDATION_PAGES = 10_000  # their logits are held in memory
DESCRIPTION = "classifier.json"
WEIGHTS = "classifier.safetensors"

Answers = list[tuple[tuple[int, ...], list[int]]]  # the gold and the given types of some pages


class Classifier:
    def __init__(
        self,
        aspects: Sequence[Aspect],
        taxonomy: Taxonomy,
        types: list[int],
        tuned: Tuned,
        train: TrainSettings,
        decide: DecideSettings,
    ):
        """`types` are the positions in the taxonomy that it can give: those seen in training."""
        self.aspects, self.taxonomy, self.types, self.settings = aspects, taxonomy, types, train
        self.members, self.rule = self._members(), self._rule(decide, tuned)
        self.cascade: Cascade | None = None
        # From the validation pages, before they were trained on:
        self.validation: dict[str, Any] | None = None
        self.gains: dict[str, float] = {}  # the F1 lost by hiding each aspect
        self.held_out: dict[int, Choice] = {}  # by row of the dataset

    def _members(self) -> list[Fusion]:
        with seeded(0):
            numbers = range(self.settings.members)
            return [Fusion(self.aspects, self.types, self.settings, n) for n in numbers]

    def _rule(self, decide: DecideSettings, tuned: Tuned) -> DecisionRule:
        return DecisionRule(
            decide, tuned, self.types, self.taxonomy, self.settings.output == "sigmoid"
        )

    @staticmethod
    def untrained(
        aspects: Sequence[Aspect],
        taxonomy: Taxonomy,
        pages: Dataset,
        train: TrainSettings,
        decide: DecideSettings,
    ) -> "Classifier":
        """For the types that these pages have."""
        types = pages.distinct_types()
        tuned = count_labels(pages.labels(), types)
        tuned.keep_from = decide.precision / 100  # until validation pages tune it
        return Classifier(aspects, taxonomy, types, tuned, train, decide)

    @classmethod
    def train(
        cls,
        aspects: Sequence[Aspect],
        taxonomy: Taxonomy,
        pages: Dataset,
        validation: Dataset,
        train: TrainSettings,
        decide: DecideSettings,
        seed: int,
        max_loss: float = 0,
    ) -> "Classifier":
        """`max_loss` is the F1 that the cascade may cost the validation pages; 0 makes none."""
        everything = pages.plus(validation)
        self = cls.untrained(aspects, taxonomy, everything, train, decide)
        if validation := self.fit(pages, validation, seed):
            self.measure(validation, max_loss)
            if train.use_validation:
                self.refit(everything)
        return self

    def fit(self, pages: Dataset, validation: Dataset, seed: int) -> Dataset:
        """Train the networks. Returns the validation pages that were used."""
        entities = validation.entities[validation.rows]
        validation = validation.subset(stable_sample(entities, MAX_VALIDATION_PAGES))
        self._trainers = [
            Trainer(net, self.types, self.settings, seed + n) for n, net in enumerate(self.members)
        ]
        steps = steps_of(self.aspects)
        skipped = [list(chain(*steps[step:])) for step in range(1, len(steps))]
        for number, trainer in enumerate(self._trainers):
            trainer.fit(self._member_pages(number, pages), validation, skipped)
        return validation

    def refit(self, pages: Dataset) -> None:
        for number, trainer in enumerate(self._trainers):
            trainer.refit(self._member_pages(number, pages))

    def _member_pages(self, member: int, pages: Dataset) -> Dataset:
        return pages.subset(subset(pages.entities[pages.rows], member, len(self.members)))

    def measure(self, validation: Dataset, max_loss: float) -> None:
        """Tune the rule and the cascade, and score, before the validation pages are trained on."""
        self.validation = self.validate(validation)
        self._find_gains(validation, self.validation["f1"])
        self.fit_cascade(validation, max_loss, labelled=True)

    @property
    def names(self) -> list[str]:
        return [aspect.name for aspect in self.aspects]

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of one page's logits: (members, types)."""
        return self.settings.members, len(self.types)

    def route(self, cascade: bool) -> Cascade:
        """The steps to take: the cascade's if it is wanted and there is one, or else just one."""
        return self.cascade if cascade and self.cascade else Cascade([self.names])

    @torch.no_grad()
    def logits(self, batch: Batch, hints: np.ndarray | None = None) -> Tensor:
        """Shaped (pages, members, types). Only a classifier with an adapter weighs hints."""
        batch = self.completed(batch)
        return torch.stack([member(batch) for member in self.members], 1)

    def completed(self, batch: Batch) -> Batch:
        """An aspect that the batch lacks counts as absent."""
        pages = len(next(iter(batch.values())))
        return {a.name: batch[a.name] if a.name in batch else a.absent(pages) for a in self.aspects}

    def logits_of(self, pages: Dataset, names: Sequence[str] | None = None) -> Tensor:
        """From all the aspects or just `names`, pooled by entity if the settings say so."""
        logits = self._own_logits(pages, names or self.names)
        pool = self.rule.settings.pool_entities
        return pooled(logits, pages.entities[pages.rows]) if pool else logits

    def _own_logits(self, pages: Dataset, names: Sequence[str]) -> Tensor:
        return torch.cat([self.logits(part.features(names)) for part in pages.parts()])

    def report(self, pages: Dataset, names: Sequence[str] | None = None) -> dict[str, Any]:
        return self._report(pages, self.rule.choices(self.logits_of(pages, names)))

    def _report(self, pages: Dataset, choices: Sequence[Choice]) -> dict[str, Any]:
        given = (choice.types for choice in choices)
        return report(list(zip(pages.labels(), given, strict=True)), self.taxonomy)

    def validate(self, pages: Dataset) -> dict[str, Any]:
        """Tune the rule on these pages, and report its score there."""
        logits = self.logits_of(pages)
        self.rule.tune(logits, pages.targets(self.types))
        choices = self.rule.choices(logits)
        self.held_out = dict(zip(pages.rows.tolist(), choices, strict=True))
        return self._report(pages, choices)

    def _find_gains(self, pages: Dataset, f1: float) -> None:
        for name in self.names if len(self.names) > 1 else ():
            others = [other for other in self.names if other != name]
            self.gains[name] = f1 - self.report(pages, others)["f1"]

    def fit_cascade(self, pages: Dataset, max_loss: float, labelled: bool) -> None:
        """On pages without labels, every answer that the cascade changes counts as lost."""
        whole = Cascade(steps_of(self.aspects))
        if max_loss and len(whole.steps) > 1 and pages.languages is not None:
            logits = [self._own_logits(pages, whole.aspects(n)) for n in range(len(whole.steps))]
            gold = pages.targets(self.types).bool() if labelled else self.rule.given(logits[-1])
            languages = pages.languages[pages.rows]
            self.cascade = tune_cascade(whole.steps, logits, self.rule, gold, languages, max_loss)

    def save(self, folder: Path) -> None:
        self._save(folder, nn.ModuleList(self.members))

    def _save(self, folder: Path, network: nn.Module, **more: object) -> None:
        description = {
            "aspects": self.aspects,
            "taxonomy": {"name": self.taxonomy.name, "nodes": self.taxonomy.nodes},
            "types": self.types,
            "tuned": self.rule.tuned,
            "train": self.settings.model_dump(),
            "decide": self.rule.settings.model_dump(),
            "cascade": self.cascade,
            "validation": self.validation,
        }
        write_json(folder / DESCRIPTION, msgspec.to_builtins(description | more))
        weights = network.state_dict()
        save_file({key: _compact(key, value) for key, value in weights.items()}, folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path) -> "Classifier":
        saved = read_json(folder / DESCRIPTION)
        if saved is None or not (folder / WEIGHTS).is_file():
            raise InputError(
                "the model is incomplete; `wikityper train --refit` makes it anew", folder
            )
        nodes = msgspec.convert(saved["taxonomy"]["nodes"], list[Node])
        saved |= {
            "aspects": msgspec.convert(saved["aspects"], list[Aspect]),
            "taxonomy": Taxonomy(saved["taxonomy"]["name"], nodes),
            "tuned": msgspec.convert(saved["tuned"], Tuned),
            "train": TrainSettings(**saved["train"]),
            "decide": DecideSettings(**saved["decide"]),
        }
        self, network = cls._from_saved(saved, folder)
        self.validation = saved["validation"]
        if saved["cascade"]:
            self.cascade = msgspec.convert(saved["cascade"], Cascade)
        weights = load_file(folder / WEIGHTS)
        for key, buffer in network.named_buffers():
            if key in weights:
                buffer.resize_(weights[key].shape)  # a vocabulary's size is learnt
        network.load_state_dict(weights)
        return self

    @classmethod
    def _from_saved(cls, saved: dict[str, Any], folder: Path) -> tuple["Classifier", nn.Module]:
        """The classifier that classifier.json describes, and the module to load weights into."""
        self = cls(
            *(saved[k] for k in ("aspects", "taxonomy", "types", "tuned", "train", "decide"))
        )
        return self, nn.ModuleList(self.members)


def report(answers: Answers, taxonomy: Taxonomy) -> dict[str, Any]:
    """The SHINRA score, with the number of pages and the share of them that got a type."""

    def ids(positions: Sequence[int]) -> set[str]:
        return {taxonomy.nodes[position].id for position in positions}

    pairs = ((ids(gold), ids(given)) for gold, given in answers)
    score = micro_score(pairs, bool(taxonomy.ene_version))
    kept = sum(bool(given) for _, given in answers) / len(answers)
    return asdict(score) | {"pages": len(answers), "kept": kept}


def _compact(key: str, value: Tensor) -> Tensor:
    # Half precision for the terms' weights, which are nearly all of the file.
    return value.half() if key.endswith(".weights") else value
