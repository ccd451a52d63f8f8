import numpy as np
import pytest
import torch

from tests.tiny import TAXONOMY
from wikityper.classifier.classifier import Classifier
from wikityper.classifier.dataset import Dataset, FeatureFile
from wikityper.classifier.fusion.network import Aspect
from wikityper.classifier.settings import DecideSettings, TrainSettings
from wikityper.store.features import Features

COUNT = 12_000
KINDS = np.random.default_rng(0).choice([1, 2, 4], COUNT)
LANGUAGES = np.array(["en"] * (COUNT - 10) + ["xx"] * 10, object)


def signal(seed, strength):
    noise = np.random.default_rng(seed).normal(size=(COUNT, 6))
    return FeatureFile([Features.dense(noise + strength * np.eye(6)[KINDS])])


def train(cheap, max_loss, validation=3000):
    rows = {"cheap": signal(1, cheap), "dear": signal(2, 3), "dearer": signal(3, 3)}
    types, numbers = [(int(kind),) for kind in KINDS], np.arange(COUNT)
    pages = Dataset(rows, types, numbers.astype(np.uint64), numbers, None, LANGUAGES)
    classifier = Classifier.train(
        [Aspect(name, 6, costly=name != "cheap") for name in rows],
        TAXONOMY,
        pages.subset(slice(1000)),
        pages.subset(slice(1000, 1000 + validation)),
        TrainSettings(hidden=16, use_validation=False),
        DecideSettings(),
        0,
        max_loss,
    )
    return classifier, pages.subset(slice(4000, None))


def walk(classifier, pages):
    """The step that decides each page, and the points of F1 that the cascade loses."""
    cascade, steps = classifier.route(True), np.full(len(pages), -1)
    full = classifier.logits_of(pages)
    final = torch.empty_like(full)
    for step in range(len(cascade.steps)):
        logits = classifier.logits_of(pages, cascade.aspects(step))
        decides = cascade.decides(step, classifier.rule.certainty(logits), LANGUAGES[pages.rows])
        decides &= steps < 0
        final[decides], steps[decides] = logits[decides], step
    gold = pages.targets(classifier.types).bool()
    right = [(classifier.rule.given(each) & gold).sum().item() for each in (full, final)]
    return steps, 100 * (right[0] - right[1]) / len(pages)


@pytest.mark.parametrize(("max_loss", "least_spared"), [(0.2, 0.5), (2, 0.85)])
def test_most_pages_stop_early_within_the_allowed_loss(max_loss, least_spared):
    classifier, pages = train(3, max_loss)
    steps, loss = walk(classifier, pages)
    assert classifier.cascade.steps == [["cheap"], ["dear"], ["dearer"]]
    assert least_spared < np.mean(steps == 0) < 1
    assert loss <= max_loss
    assert set(steps[-10:]) == {2}, "a language without validation pages takes every step"


def test_a_useless_cheap_aspect_decides_nothing():
    steps, loss = walk(*train(0, 0.2))
    assert np.mean(steps == 0) < 0.01
    assert np.mean(steps == 1) > 0.3
    assert loss <= 0.2


def test_few_validation_pages_cannot_show_that_little_is_lost():
    classifier, _ = train(6, 0.2, validation=300)
    assert classifier.route(True).steps == [["cheap", "dear", "dearer"]]


def test_the_cascade_is_saved(tmp_path):
    classifier, _ = train(3, 1, validation=500)
    classifier.save(tmp_path)
    assert Classifier.load(tmp_path).cascade == classifier.cascade is not None


def test_a_page_gets_the_same_logits_whatever_its_neighbours_have():
    classifier, pages = train(3, 0, validation=100)
    batch = dict(pages.subset(slice(4)).features(classifier.names))
    alone = classifier.logits({name: batch[name][:1] for name in ("cheap", "dearer")})
    batch["dear"] = Features.dense(batch["dear"].values, np.arange(4) > 0)
    assert torch.allclose(classifier.logits(batch)[:1], alone, atol=1e-4)
