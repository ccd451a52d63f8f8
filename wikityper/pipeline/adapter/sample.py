"""Gathers what the adapter learns from, and tells when the wiki has moved away from that."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from wikityper.classifier.adapter import BASE, LEXICAL, TEXT
from wikityper.classifier.adapter.fitting import Adaptation, Sample, TypePriors
from wikityper.classifier.dataset import Dataset
from wikityper.common.errors import InputError
from wikityper.common.files import atomic
from wikityper.common.hashing import mix
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.extractors.text import Text
from wikityper.pipeline.adapter.mapping import (
    TypeMapping,
    described_types,
    sampled_pages,
    text_vectors,
)
from wikityper.pipeline.branch import Branch, pages_with_features
from wikityper.pipeline.job import Job
from wikityper.pipeline.stages.fit import MAX_DRIFT, changed_share

# The logarithm of the factor by which a hint multiplies its type's odds. The user's own rules
# outweigh even a sure answer of the base model, and those that ship do not.
HINT_WEIGHT, OWN_HINT_WEIGHT = 5.0, 8.0


def adaptation_of(job: Job, branches: Sequence[Branch], labelled: Dataset) -> Adaptation:
    labels, chosen, priors = job.labels(), sampled_pages(job), _priors(job)
    read = BASE, LEXICAL, *([TEXT] if priors.descriptions else [])
    pages = pages_with_features(job, [b for b in branches if b.aspect.name in read], chosen)
    stands_for = int(labels.unlabelled.sum()) / max(1, len(pages))
    sample = Sample(pages, labels.hints[chosen], stands_for)
    types = set(labelled.distinct_types())
    adaptation = Adaptation(priors, sample, types, bool(job.config.labels))
    if not adaptation.types:
        raise InputError(
            "no type of the taxonomy is like any that the base model knows: give the file a "
            "`description` or an `ene` column, or give examples with --labels",
            job.config.taxonomy,
        )
    return adaptation


def _priors(job: Job) -> TypePriors:
    mapping, described = TypeMapping.saved(job), described_types(job)
    shares = torch.zeros(len(load_ene(8)), len(job.taxonomy()))
    for ene, type_, share in mapping.shares:
        shares[ene, type_] = share
    stated = torch.isin(torch.arange(len(shares)), torch.tensor(mapping.stated))
    descriptions = {}
    if described:
        text = cast(Text, job.extractor(TEXT))
        vectors = torch.from_numpy(text_vectors(text, list(described.values())))
        # Pooling "layers" concatenates three means. Keep the first, which is over all tokens.
        vectors = vectors.chunk(3, 1)[0] if text.settings.pooling == "layers" else vectors
        descriptions = dict(zip(described, vectors, strict=True))
    weight = OWN_HINT_WEIGHT if job.config.derive.rules else HINT_WEIGHT
    return TypePriors(shares, stated, descriptions, weight)


def has_drifted(job: Job) -> bool:
    """Whether enough of the sample changed to adapt again, which moves every page's scores."""
    file = job.workspace.adapted_on
    return not file.exists() or changed_share(load_file(file)["pages"], _sample(job)) > MAX_DRIFT


def remember_sample(job: Job) -> None:
    with atomic(job.workspace.adapted_on) as draft:
        save_file({"pages": _sample(job)}, draft)


def _sample(job: Job) -> np.ndarray:
    """A hash of each sampled page's excerpt and hint."""
    keys = Branch.load(job.workspace, BASE).all_keys(job.workspace)
    return np.unique((keys ^ mix(job.labels().hints))[sampled_pages(job)])
