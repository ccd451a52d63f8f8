"""Peers that train in minutes. Each is tuned on the validation pages, then refitted with them."""

import re
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import LinearSVC

from benchmarks.datasets import Pages
from benchmarks.metrics import micro_f1
from wikityper.extractors.text import Text, TextSettings
from wikityper.pipeline.branch import Branch

OPENING = 300
MINILM_TOKENS = 128  # the length it was trained for

# Given a setting and the rows to learn from and to type, a score for each row and taxonomy node.
Scorer = Callable[[Any, np.ndarray, np.ndarray], np.ndarray]

_encoded: dict[Any, np.ndarray] = {}  # two peers and two data sets share these


def _tuned(pages: Pages, score: Scorer, settings: Iterable[Any]) -> np.ndarray:
    """The best type, and any other whose score passes a tuned threshold."""

    def chosen(scores: np.ndarray, threshold: float) -> np.ndarray:
        return (scores > threshold) | np.eye(scores.shape[1], dtype=bool)[scores.argmax(1)]

    gold, trials = pages.targets(pages.validation), []
    for setting in settings:
        scores = score(setting, pages.train, pages.validation)
        seconds = np.sort(scores, 1)[:, -2]
        for threshold in (np.inf, *np.quantile(seconds, np.linspace(0.7, 1, 31))):
            trials.append((micro_f1(gold, chosen(scores, threshold)), setting, threshold))
    _, setting, threshold = max(trials, key=lambda trial: trial[0])
    return chosen(score(setting, pages.known, pages.test), threshold)


def _linear(pages: Pages, features: Any, model: Callable[[float], Any]) -> Scorer:
    def score(strength: float, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        rows, labels = np.array([(row, label) for row in known for label in pages.types[row]]).T
        fitted = model(strength).fit(features[rows], labels)
        scores = np.full((len(wanted), len(pages.taxonomy)), -np.inf)
        method = getattr(fitted, "predict_proba", fitted.decision_function)
        scores[:, fitted.classes_] = method(features[wanted])
        return scores

    return score


def _svm(strength: float) -> LinearSVC:
    return LinearSVC(C=strength, dual=True, tol=0.1, random_state=0)


def _tfidf(pages: Pages, documents: list[Any], **options: Any) -> Any:
    vectoriser = TfidfVectorizer(min_df=2, sublinear_tf=True, **options)
    return vectoriser.fit([documents[row] for row in pages.known]).transform(documents)


def _ngrams(pages: Pages) -> Any:
    openings = [text[:OPENING] for text in pages.texts]
    parts = [_tfidf(pages, pages.texts), _tfidf(pages, openings, ngram_range=(1, 2))]
    return sparse.hstack(parts, "csr")


def _minilm(pages: Pages) -> np.ndarray:
    """Its mean-pooled sentence vector, as sentence-transformers gives it."""
    runtime = replace(pages.job.runtime(), int8=False)
    extractor = Text(TextSettings(pooling="mean", max_tokens=MINILM_TOKENS), runtime)
    media = pages.job.media({})
    inputs = [extractor.read(page, media) for page in pages.articles]
    if new := [value for value in inputs if value not in _encoded]:
        extractor.load(None)
        _encoded.update(zip(new, extractor.encode(new).values, strict=True))
    return np.stack([_encoded[value] for value in inputs])


def fast_text(pages: Pages) -> np.ndarray:
    lines = [" ".join(re.findall(r"\w+", text.lower())) for text in pages.texts]

    def score(setting: tuple[int, int], known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        characters, epochs = setting
        with tempfile.TemporaryDirectory() as folder:
            examples = (
                f"{' '.join(f'__label__{n}' for n in pages.types[row])} {lines[row][:characters]}\n"
                for row in np.random.default_rng(0).permutation(known)
            )
            (path := Path(folder) / "train.txt").write_text("".join(examples))
            # With few threads, fastText 0.9.3 stops at a NaN.
            model = fasttext.train_supervised(str(path), lr=1, epoch=epochs, thread=12, verbose=0)
        scores = np.zeros((len(wanted), len(pages.taxonomy)))
        found = model.predict([lines[row][:characters] for row in wanted], k=5)
        for row, labels, chances in zip(scores, *found, strict=True):
            row[[int(label.removeprefix("__label__")) for label in labels]] = chances
        return scores

    return _tuned(pages, score, [(OPENING, 25), (OPENING, 75), (2000, 75)])


def tfidf_svm(pages: Pages) -> np.ndarray:
    return _tuned(pages, _linear(pages, _ngrams(pages), _svm), (0.3, 1, 3))


def frozen_minilm(pages: Pages) -> np.ndarray:
    features = StandardScaler().fit_transform(_minilm(pages).astype(np.float32))
    score = _linear(pages, features, lambda strength: LogisticRegression(C=strength, max_iter=200))
    return _tuned(pages, score, (0.003, 0.01, 0.03, 0.1))


def combined_svm(pages: Pages) -> np.ndarray:
    """Over n-grams, links, frozen MiniLM and, where there are triples, wikityper's TransE."""
    links = _tfidf(pages, [page.links for page in pages.articles], analyzer=list)
    dense = [_minilm(pages)]
    if "graph" in pages.job.config.extractors:
        branch = Branch.load(pages.workspace, "graph")
        store, keys = branch.stored(pages.job.store()), branch.all_keys(pages.workspace)
        dense.append(store.features(keys[pages.used]).values)
    blocks = [sparse.csr_matrix(normalize(values.astype(float))) for values in dense]
    features = sparse.hstack([_ngrams(pages), links, *blocks], "csr")
    return _tuned(pages, _linear(pages, features, _svm), (0.3, 1))
