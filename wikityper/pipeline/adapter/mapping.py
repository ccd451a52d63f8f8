"""Maps the base model's types to a workspace's, and tells which aspects a run then needs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import cast

import msgspec
import numpy as np

from wikityper.classifier.adapter import BASE, LEXICAL, TEXT
from wikityper.common.arrays import rank_in_run
from wikityper.common.hashing import mix
from wikityper.corpus.derive.rules import Rule
from wikityper.corpus.labels.splits import saved_notes
from wikityper.corpus.taxonomy.mapping import map_ene, type_descriptions
from wikityper.extractors.basemodel.extractor import Base
from wikityper.extractors.pretrained import DEFAULT_MODEL
from wikityper.extractors.text import Text, TextSettings
from wikityper.pipeline.encoding import LazyEncoder
from wikityper.pipeline.job import Job

OWN_SHARE = 0.5  # a type that gets more than this of some ENE type needs no description
TOPICS_SHARE = 0.4  # if more of the leaves need a description, all get one
MIN_CORRECTIONS = 200  # to train a network on; a few, being mostly mistakes, would mislead it
# Descriptions are not used once there are this many labels in all, or of each described type.
MAX_LABELS_FOR_DESCRIPTIONS, ENOUGH_LABELS = 500, 10


class TypeMapping(msgspec.Struct, frozen=True):
    """Types are positions in their taxonomies."""

    shares: list[tuple[int, int, float]] = []  # an ENE v8 type, a type, and the part that it gets
    stated: list[int] = []  # ENE types that the taxonomy maps explicitly; the rest are guessed
    described: list[tuple[int, str]] = []  # the types that cut across ENE's, with descriptions

    @classmethod
    def saved(cls, job: Job) -> "TypeMapping":
        return msgspec.convert(saved_notes(job.workspace.labels).get("basis", {}), cls)


def type_mapping(job: Job, rules: Sequence[Rule]) -> TypeMapping:
    taxonomy, file = job.taxonomy(), Path(job.config.taxonomy)
    shares, stated = map_ene(taxonomy, file, lambda texts: _sentence_vectors(job, texts))
    taught = np.isin(np.arange(len(shares)), cast(Base, job.extractor(BASE)).description.types)
    texts = {}
    if not taxonomy.ene_version:
        leaves = sorted(set(range(len(taxonomy))) - {*taxonomy.parents})
        written = type_descriptions(taxonomy, file)
        unmapped = [leaf for leaf in leaves if shares[:, leaf].max() <= OWN_SHARE]
        # If many leaves match no ENE type, they are topics, and no guessed mapping is reliable.
        are_topics = len(unmapped) > TOPICS_SHARE * len(leaves) and not stated.any()
        texts = {leaf: written[leaf] for leaf in (leaves if are_topics else unmapped)}
        for rule in (rule for rule in rules if rule.kind == "description"):
            texts[rule.type] = f"{texts.get(rule.type, written[rule.type])}; {rule.value}"
    cells = np.argwhere(shares * taught[:, None]).tolist()
    return TypeMapping(
        [(ene, type_, round(float(shares[ene, type_]), 4)) for ene, type_ in cells],
        np.flatnonzero(stated).tolist(),
        sorted(texts.items()),
    )


def sentence_model(job: Job) -> str:
    """The model that compares type names. A local `text` model is used, to work offline."""
    text = str(getattr(job.config.extractors.get(TEXT), "model", DEFAULT_MODEL))
    return job.config.derive.model or (text if Path(text).is_absolute() else DEFAULT_MODEL)


def _sentence_vectors(job: Job, texts: Sequence[str]) -> np.ndarray:
    settings = TextSettings.model_validate({"model": sentence_model(job), "pooling": "mean"})
    vectors = text_vectors(Text(settings, job.runtime()), texts)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def text_vectors(text: Text, texts: Sequence[str]) -> np.ndarray:
    with closing(LazyEncoder(text, None)) as encoder:
        return encoder.encode([("", each) for each in texts]).values.astype(np.float32)


def learns_from_labels(job: Job) -> bool:
    """Whether a network is trained on them. Otherwise they only steer the adapter."""
    return bool(job.config.labels) or int(job.labels().used.sum()) >= MIN_CORRECTIONS


def described_types(job: Job) -> dict[int, str]:
    """The types whose pages are found by comparing their text with a description."""
    if not {BASE, TEXT} <= job.config.extractors.keys() or job.extractor(TEXT).supervised:
        return {}
    described, labels = dict(TypeMapping.saved(job).described), job.labels()
    if labels.used.sum() > MAX_LABELS_FOR_DESCRIPTIONS:
        return {}
    counts = Counter(type_ for types in labels.types(labels.used) for type_ in types)
    return described if any(counts[type_] < ENOUGH_LABELS for type_ in described) else {}


def aspects_in_use(job: Job) -> list[str]:
    """Without labels to learn from, most aspects would be computed for nothing."""
    if learns_from_labels(job):
        return list(job.config.extractors)
    return [LEXICAL, BASE, *([TEXT] if described_types(job) else [])]


def sampled_pages(job: Job) -> np.ndarray:
    """The unlabelled pages that the adapter learns from, drawn evenly from the wikis."""
    labels = job.labels()
    rows = np.flatnonzero(labels.unlabelled)
    wikis = job.corpus().wiki_numbers(rows)
    # By hash, so that a new dump keeps its sample.
    order = np.lexsort((mix(labels.entities[rows], 2), wikis))
    turns = np.argsort(rank_in_run(wikis[order]), kind="stable")
    chosen = np.zeros(len(labels.known), bool)
    chosen[rows[order[turns[: job.config.derive.sample]]]] = True
    return chosen
