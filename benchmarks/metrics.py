"""Metrics over boolean matrices with a row for each page and a column for each type, in percent."""

import numpy as np

from wikityper.corpus.taxonomy import Taxonomy

RESAMPLES = 1000
BINS = 15


def micro_f1(gold: np.ndarray, given: np.ndarray) -> float:
    return 200 * (gold & given).sum() / (gold.sum() + given.sum())


def macro_f1(gold: np.ndarray, given: np.ndarray) -> float:
    """The mean over the types that the gold labels have."""
    seen = gold.any(0)
    return np.mean(200 * (gold & given).sum(0)[seen] / (gold.sum(0) + given.sum(0))[seen])


def hierarchical_f1(gold: np.ndarray, given: np.ndarray, taxonomy: Taxonomy) -> float:
    """Micro-F1 once every type's ancestors are added."""
    above = np.zeros((len(taxonomy), len(taxonomy)), np.float32)
    for position, lineage in enumerate(taxonomy.lineages):
        above[position, list(lineage)] = 1
    return micro_f1(gold @ above > 0, given @ above > 0)


def interval(gold: np.ndarray, given: np.ndarray, entities: np.ndarray) -> tuple[float, float]:
    """A 95% bootstrap interval of micro-F1. Entities are resampled, with all their pages."""
    groups = np.unique(entities, return_inverse=True)[1]
    right = np.bincount(groups, (gold & given).sum(1))
    counted = np.bincount(groups, gold.sum(1) + given.sum(1))
    samples = np.random.default_rng(0).integers(len(right), size=(RESAMPLES, len(right)))
    low, high = np.percentile(200 * right[samples].sum(1) / counted[samples].sum(1), (2.5, 97.5))
    return low, high


def calibration_error(scores: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error of the given types' scores, in equal bins, from 0 to 1."""
    bins = np.minimum(scores * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, scores - right)).sum() / len(scores)
