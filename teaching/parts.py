"""Trains each part of the base model."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from wikityper.classifier.dataset import Dataset, FeatureFile
from wikityper.classifier.fusion.paths import Columns
from wikityper.classifier.fusion.terms_path import TermsPath
from wikityper.common.batches import batched
from wikityper.extractors.basemodel.encoder import Tokens
from wikityper.extractors.basemodel.excerpt import Excerpt
from wikityper.extractors.basemodel.network import (
    Calibrator,
    CheapEvidence,
    Head,
    Layout,
    TermWeights,
)
from wikityper.extractors.basemodel.weights import excerpt_terms
from wikityper.extractors.tuning import minimise, softmax_loss

MAX_TERMS, TYPES_PER_TERM = 500_000, 10
TERM_EPOCHS, TERM_BATCH = 5, 256
HEAD_EPOCHS, HEAD_BATCH, HEAD_RATE, HEAD_DECAY = 6, 96, 1.5e-3, 0.1
NAMES_HIDDEN = 0.4  # the chance of hiding a page's categories and templates: many dumps have none
LABEL_NOISE = 0.02


def teach_terms(excerpts: Sequence[Excerpt], targets: Tensor) -> TermWeights:
    bare = [excerpt._replace(categories=[], templates=[]) for excerpt in excerpts]
    both, count = [*excerpts, *bare], len(excerpts)
    rows = FeatureFile(map(excerpt_terms, batched(both, 1024)))
    pages = Dataset({"terms": rows}, [], np.empty(0), np.arange(count))
    path = TermsPath([Columns("terms")], targets.shape[1], MAX_TERMS)
    path.initialise(pages)
    learner, prior = path.learner(), (targets.sum(0) / targets.sum()).clamp(min=1e-6).log()
    for _ in trange(TERM_EPOCHS, desc="terms", unit="epoch"):
        for batch in torch.randperm(count).split(TERM_BATCH):
            shown = batch + count * (torch.rand(len(batch)) < NAMES_HIDDEN)
            loss = partial(_loss, prior=prior, targets=targets[batch])
            learner.step(path.prepare({"terms": rows.take(shown.numpy())}), loss)

    terms = TermWeights(len(path.vocabulary), min(TYPES_PER_TERM, len(prior)), len(prior))
    types = path.weights.abs().topk(terms.types.shape[1]).indices
    terms.vocabulary, terms.rarity, terms.prior = path.vocabulary, path.rarity, prior
    terms.types, terms.weights = types.to(torch.uint8), path.weights.gather(1, types)
    return terms


def _loss(evidence: Tensor, prior: Tensor, targets: Tensor) -> Tensor:
    return softmax_loss(evidence + prior, targets)


def teach_head(
    head: Head, pages: Sequence[Tokens], states: Sequence[Tensor], targets: Tensor
) -> None:
    sample = torch.cat([states[n] for n in torch.randperm(len(states))[:2000]]).float()
    head.centre, head.scale = sample.mean(0), 1 / (sample.std(0) + 1e-3)
    steps = HEAD_EPOCHS * math.ceil(len(pages) / HEAD_BATCH)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=HEAD_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, HEAD_RATE, steps, pct_start=0.1)
    head.train()
    for _ in trange(HEAD_EPOCHS, desc="head", unit="epoch"):
        for batch in torch.randperm(len(pages)).split(HEAD_BATCH):
            hidden = (torch.rand(len(batch)) < NAMES_HIDDEN).tolist()
            shown = [
                pages[n]._replace(names=[]) if hide else pages[n]
                for n, hide in zip(batch.tolist(), hidden, strict=True)
            ]
            logits = _forward(head, shown, [states[n] for n in batch.tolist()])
            softmax_loss(logits, targets[batch] + LABEL_NOISE / targets.shape[1]).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    head.eval()


@torch.no_grad()
def head_logits(head: Head, pages: Sequence[Tokens], states: Sequence[Tensor]) -> Tensor:
    batches = zip(batched(pages, HEAD_BATCH), batched(states, HEAD_BATCH), strict=True)
    return torch.cat([_forward(head, *batch) for batch in batches])


def _forward(head: Head, pages: Sequence[Tokens], states: Sequence[Tensor]) -> Tensor:
    """The head's logits. A page's `names` states come last, so they are cut off when hidden."""
    shown = [each[: len(p.text) + len(p.names)] for p, each in zip(pages, states, strict=True)]
    return head(torch.cat(shown).float(), Layout.of(pages))


def teach_mixer(
    mixer: Calibrator,
    cheap: CheapEvidence,
    prior: Tensor,
    read: tuple[Tensor, Tensor, Tensor],
    targets: Tensor,
) -> None:
    """Fit the calibrator on held-out pages. `read` is its `head`, `split_words` and `foreign`."""

    def penalised_loss() -> Tensor:
        answers = mixer.from_terms(cheap, prior), mixer(cheap, *read)
        loss = sum(softmax_loss(each, targets) for each in answers)
        return loss + sum(each.square().sum() for each in mixer.parameters()) / len(targets)

    minimise(penalised_loss, mixer.parameters(), max_iter=100)
