import numpy as np
import pytest
import torch

from tests.tiny import TAXONOMY
from wikityper.classifier.classifier import Classifier
from wikityper.classifier.dataset import Dataset, FeatureFile
from wikityper.classifier.decisions import DecisionRule, Tuned
from wikityper.classifier.decisions.pooling import pooled
from wikityper.classifier.fusion.network import Aspect
from wikityper.classifier.settings import DecideSettings, TrainSettings
from wikityper.corpus.taxonomy.files import load_taxonomy
from wikityper.store.features import Features

LIFE, BIRD, TREE, PLACE, RIVER = range(5)
COUNT, TRAIN, VALIDATION, TEST = 3000, slice(1200), slice(1200, 1800), slice(1800, None)
KINDS = np.random.default_rng(0).choice([BIRD, TREE, RIVER], COUNT)


def signal(seed, strength=1.5, kinds=KINDS):
    noise = np.random.default_rng(seed).normal(size=(COUNT, 12))
    return Features.dense(noise + strength * np.eye(12)[kinds])


def train(features, types=None, verdicts=(), decide=None, **settings):
    """A classifier, and the test pages."""
    types = types or [(int(kind),) for kind in KINDS]
    rows = {name: FeatureFile([values]) for name, values in features.items()}
    pages = Dataset(rows, types, np.arange(COUNT, dtype=np.uint64), np.arange(COUNT))
    aspects = [Aspect(name, rows[name].width, 5 * (name in verdicts)) for name in rows]
    classifier = Classifier.train(
        aspects,
        TAXONOMY,
        pages.subset(TRAIN),
        pages.subset(VALIDATION),
        TrainSettings(hidden=32, **settings),
        DecideSettings(**decide or {}),
        seed=0,
    )
    return classifier, pages.subset(TEST)


def choices(classifier, pages, without=None):
    batch = dict(pages.features(classifier.names))
    if without:
        batch[without] = Features.absent(*batch[without].values.shape)
    return classifier.rule.choices(classifier.logits(batch))


def accuracy(classifier, pages, without=None):
    given = [tuple(sorted(choice.types)) for choice in choices(classifier, pages, without)]
    return np.mean([a == b for a, b in zip(given, pages.labels(), strict=True)])


@pytest.mark.parametrize("fusion", ["paths", "concatenate"])
def test_aspects_add_up_and_a_missing_one_costs_only_its_share(fusion):
    alone = accuracy(*train({"a": signal(1)}, fusion=fusion))
    both = train({"a": signal(1), "b": signal(2)}, fusion=fusion)
    assert accuracy(*both) > alone + 0.08
    assert accuracy(*both, without="b") > alone - 0.03


def test_an_aspect_of_random_numbers_does_no_harm():
    noise = Features.dense(np.random.default_rng(9).normal(size=(COUNT, 300)))
    changes = [
        accuracy(*train({"a": signal(seed), "noise": noise}))
        - accuracy(*train({"a": signal(seed)}))
        for seed in range(3)
    ]
    assert np.mean(changes) > -0.01


def test_an_extractor_that_memorised_its_training_pages_is_not_over_trusted():
    remembered = np.where(np.arange(COUNT) < TRAIN.stop, KINDS, np.roll(KINDS, 1))
    verdict = torch.from_numpy(8 * np.eye(5)[remembered]).log_softmax(1).numpy()
    overfit = Features.dense(np.hstack([signal(4, 8, remembered).values, verdict]))
    features = {"a": signal(1), "overfit": overfit}
    alone = accuracy(*train({"a": signal(1)}))
    assert accuracy(*train(features, verdicts=["overfit"])) > alone - 0.02
    assert accuracy(*train(features, verdicts=["overfit"], fusion="concatenate")) < alone - 0.1


def test_scores_are_probabilities_and_a_precision_can_be_asked_for():
    classifier, pages = train({"a": signal(1)})
    best = [choice.scores[0] for choice in choices(classifier, pages)]
    assert np.mean(best) == pytest.approx(accuracy(classifier, pages), abs=0.04)

    classifier, pages = train({"a": signal(1)}, decide={"precision": 92})
    given = zip(choices(classifier, pages), pages.labels(), strict=True)
    right = [tuple(choice.types) == labels for choice, labels in given if choice.types]
    assert np.mean(right) == pytest.approx(0.92, abs=0.03)
    assert len(right) / len(pages) == pytest.approx(classifier.validation["kept"], abs=0.1)
    assert 0.2 < classifier.validation["kept"] < 0.8


@pytest.mark.parametrize("written", [95, "95", "95%", 0.95])
def test_a_precision_is_in_percent_however_written(written):
    assert DecideSettings(precision=written).precision == 95


def test_a_page_with_no_evidence_or_no_input_scores_low():
    classifier, pages = train({"a": signal(1, strength=5)})
    assert np.mean([choice.scores[0] for choice in choices(classifier, pages)]) > 0.95
    batch = {"a": signal(2, strength=5, kinds=np.full(COUNT, PLACE))}
    unseen = classifier.rule.choices(classifier.logits(batch))
    assert np.mean([choice.scores[0] for choice in unseen]) < 0.4
    assert max(choice.scores[0] for choice in choices(classifier, pages, without="a")) < 0.34


def test_pages_get_several_labels_and_inner_nodes(tmp_path):
    labels = {BIRD: (BIRD,), TREE: (LIFE,), RIVER: (TREE, RIVER)}
    terms = Features.ragged((KINDS + 1 << 5).astype(np.int32), np.ones(COUNT, int), KINDS > 0)
    classifier, pages = train({"terms": terms}, [labels[kind] for kind in KINDS])
    assert accuracy(classifier, pages) == 1
    assert min(min(choice.scores) for choice in choices(classifier, pages)) > 0.9
    assert accuracy(classifier, pages.hiding(["terms"])) < 0.4
    classifier.save(tmp_path)
    assert accuracy(Classifier.load(tmp_path), pages) == 1


def decide(rule, logits, taxonomy=TAXONOMY, sigmoid=False, pages=(9, 9, 9), **tuned):
    settings = DecideSettings(rule=rule)
    deciding = DecisionRule(
        settings, Tuned([1.0] * 3, list(pages), **tuned), [BIRD, TREE, RIVER], taxonomy, sigmoid
    )
    return deciding.choices(torch.tensor(logits))


def test_the_deepest_sure_ancestor():
    found = decide("tuned", [[[9.0, 0, 0]], [[5.0, 4.9, 0]], [[5.0, 0, 4.9]]])
    assert [(c.types, c.ancestor) for c in found] == [
        ([BIRD], BIRD),
        ([BIRD], LIFE),
        ([BIRD], None),
    ]


def test_of_two_close_types_the_rarer_wins_with_its_own_score():
    close, clear = decide(
        "tuned", [[[0.2, 0, -30]], [[3.0, 0, -30]]], pages=(900, 9, 9), extra_above=None
    )
    assert (close.types, clear.types) == ([TREE], [BIRD])
    assert close.scores == pytest.approx([0.45], abs=0.001)


def test_ousias_rule_adds_only_a_frequent_partner_above_the_threshold():
    logits = [[[5.0, 3, 4]], [[5.0, 1, 4]], [[3.0, 4, 5]]]
    found = decide("pairs", logits, pairs=[(0, 1)], extra_above=2.0)
    assert [choice.types for choice in found] == [[BIRD, TREE], [BIRD], [RIVER]]


def test_uomfjs_three_rules():
    ene = load_taxonomy("ene")
    concept = ene.position["0"]
    logits = [[[3.0, 1, -9], [3.0, -4, -9]], [[-1.0, -2, -3], [-1.0, -2, -3]]]
    found = {
        rule: [choice.types for choice in decide(rule, logits, ene, sigmoid=True)]
        for rule in ("half", "concept", "union")
    }
    assert found == {"half": [[1], []], "concept": [[1], [concept]], "union": [[1, 2], [concept]]}


def test_an_entitys_pages_share_their_logits():
    logits = torch.tensor([[[4.0, 0]], [[1.0, 2]], [[0.0, 2]]])
    assert pooled(logits, np.array([7, 8, 7], np.uint64))[:, 0].tolist() == [[2, 1], [1, 2], [2, 1]]
