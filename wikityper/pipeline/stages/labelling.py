"""Gives pages their labels: the user's files, their corrections, and the hints of rules."""

from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from wikityper.classifier.adapter import BASE
from wikityper.common.errors import InputError
from wikityper.common.files import files_in, stamp
from wikityper.common.hashing import digest
from wikityper.common.parquet import row_groups
from wikityper.common.progress import note
from wikityper.corpus.corpus import Corpus
from wikityper.corpus.derive.classes import class_evidence
from wikityper.corpus.derive.evidence import CONFLICT, Evidence
from wikityper.corpus.derive.rules import ENE_V8_RULES, Rule, read_rules
from wikityper.corpus.derive.templates import template_evidence
from wikityper.corpus.labels.files import read_labels, read_written
from wikityper.corpus.labels.matching import UNLABELLED, TypeSets, match_corrections, match_labels
from wikityper.corpus.labels.splits import NO_HINT, Labels, saved_notes, split
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.pipeline.adapter.mapping import TypeMapping, sentence_model, type_mapping
from wikityper.pipeline.job import Job

VERSION = 3  # raise it when the same inputs give other labels


class Labeller:
    """`trains` says that a model is to be trained, which needs the mapping and the hints."""

    def __init__(self, job: Job, trains: bool):
        config = job.config
        self._job, self._trains, self._taxonomy = job, trains, job.taxonomy()
        self._derives = config.derive.applies(bool(config.labels))
        self._rules = config.derive.rules if self._derives else None
        self._split = config.train.validation_share, config.train.max_per_type
        self._saved = saved_notes(job.workspace.labels)
        corrections = [file for file in [job.workspace.corrections] if file.exists()]
        groups = [
            config.labels,
            config.test_labels,
            corrections,
            [self._rules] if self._rules else [],
        ]
        stamps = [[(str(file), stamp(file)) for file in files_in(paths)] for paths in groups]
        self._files = digest([stamps, self._taxonomy.nodes])
        if trains and not (config.labels or corrections or self._derives):
            raise InputError("there are no labels to train on: give some with --labels")

    def check_files(self) -> None:
        """Raise for faults in the label and rule files, unless a run has used them unchanged."""
        if self._saved.get("files") == self._files:
            return
        config, corrections = self._job.config, self._job.workspace.corrections
        for file in files_in([*config.labels, *config.test_labels]):
            deque(read_labels(file, self._taxonomy), maxlen=0)
        if corrections.exists():
            deque(read_written(corrections), maxlen=0)
        self._own_rules()

    def labels(self, corpus: Corpus, triples: Path) -> Labels | None:
        """The labels, or None if the saved ones still hold."""
        config = self._job.config
        inputs: list[object] = [VERSION, self._files, self._split]
        inputs += [(name, wiki.snapshot.version, wiki.size) for name, wiki in corpus.items()]
        notes: dict[str, Any] = {"files": self._files, "inputs": digest(inputs)}
        adapts = self._trains and BASE in config.extractors
        if adapts:
            files = [*files_in(config.triples), *filter(Path.is_file, [Path(config.taxonomy)])]
            sources = [self._derives, sentence_model(self._job), list(map(stamp, files))]
            notes["adapting"] = digest([*sources, self._job.extractor(BASE).identity()])
        saved = notes.items() <= self._saved.items()
        labels = self._job.labels() if saved else self._given(corpus)
        if self._trains and config.labels and labels.unlabelled.all():
            cause = "the test labels cover every labelled entity, so none is left to train on"
            raise InputError(cause)
        if saved:
            return None
        if adapts:
            mapping = type_mapping(self._job, self._own_rules())
            notes["basis"] = msgspec.to_builtins(mapping)
            labels = self._hinted(labels, corpus, triples, mapping) if self._derives else labels
        return replace(labels, notes=notes)

    def _given(self, corpus: Corpus) -> Labels:
        config, taxonomy, sets = self._job.config, self._taxonomy, TypeSets()
        train = match_labels(config.labels, corpus, taxonomy, sets)
        test = match_labels(config.test_labels, corpus, taxonomy, sets)
        corrections = match_corrections(self._job.workspace.corrections, corpus, taxonomy, sets)
        train = np.where(corrections != UNLABELLED, corrections, train)
        if corrected := int((corrections != UNLABELLED).sum()):
            note(f"{corrected:,} pages take their labels from {self._job.workspace.corrections}.")
        labels = split(corpus, train, test, sets, *self._split)
        if dropped := int((train != UNLABELLED).sum() - labels.own.sum()):
            note(
                f"{dropped:,} training labels are left out, since their entities have test labels."
            )
        return labels

    def _hinted(
        self, labels: Labels, corpus: Corpus, triples: Path, mapping: TypeMapping
    ) -> Labels:
        """Add hints. Of the rules that match an entity's pages, the winner applies to them all."""
        config = self._job.config
        rules = self._own_rules() or _shipped_rules(mapping)
        tables = row_groups(triples) if config.triples else ()
        stated = (batch for table in tables for batch in table.to_batches())
        found = [*class_evidence(corpus, stated, rules), *template_evidence(corpus, rules)]
        pages = Evidence.joined(found)
        distinct, entity = np.unique(labels.entities, return_inverse=True)
        settled = pages._replace(subjects=entity[pages.subjects]).settled()
        types = np.full(len(distinct), NO_HINT, np.int32)
        types[settled.subjects] = np.where(settled.types == CONFLICT, NO_HINT, settled.types)
        if count := int((types[entity] != NO_HINT).sum()):
            note(f"Rules suggest a type for {count:,} pages.")
        return replace(labels, hints=types[entity])

    def _own_rules(self) -> list[Rule]:
        return read_rules(self._rules, self._taxonomy) if self._rules else []


def _shipped_rules(mapping: TypeMapping) -> list[Rule]:
    """The built-in rules in the workspace's types. The base model applies those on templates."""
    types = {ene: type_ for ene, type_, share in mapping.shares if share > 0.5}
    return [
        rule._replace(type=types[rule.type])
        for rule in read_rules(ENE_V8_RULES, load_ene(8))
        if rule.kind != "template" and rule.type in types
    ]
