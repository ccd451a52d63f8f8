import shutil

import numpy as np
import pytest
import torch

from tests.signal import accuracy
from tests.tiny import CPU, NO_MEDIA, TAXONOMY, fitted
from wikityper.corpus.article import Article
from wikityper.corpus.taxonomy import Node, Taxonomy
from wikityper.extractors.hierarchy import Hierarchy, HierarchySettings
from wikityper.extractors.hierarchy.graph import HierarchyGCN, LabelGraph
from wikityper.extractors.hierarchy.network import HIDDEN_WIDTH, HiAGM

LIFE, BIRD, TREE, PLACE, RIVER = range(5)
# Written without spaces, and with an inner node among the labels.
WORDS = {BIRD: "鳥", TREE: "木", RIVER: "川", PLACE: "町"}
FILLER = list("あいうえおかきく")


def pages(count, seed):
    random = np.random.default_rng(seed)
    labels = random.choice(list(WORDS), count).tolist()
    fillers = ("".join(random.choice(FILLER, random.integers(1, 4))) for _ in labels)
    texts = [filler + WORDS[label] for filler, label in zip(fillers, labels, strict=True)]
    return texts, labels


def fit(model, folder, texts, labels, steps=50, **data):
    settings = HierarchySettings(model=model, max_tokens=16, min_steps=steps, max_steps=steps)
    pairs = zip(texts, labels, strict=True)
    labelled = [(Article(text=text), (label,)) for text, label in pairs]
    return fitted(Hierarchy(settings, CPU), folder, labelled=labelled, **data)


@pytest.fixture(scope="module")
def hierarchy(tiny_encoder, tmp_path_factory):
    return fit(tiny_encoder, tmp_path_factory.mktemp("hierarchy"), *pages(96, seed=0))


def test_label_is_learnt_from_the_text_and_lost_when_texts_are_shuffled(hierarchy):
    (train, train_labels), (test, test_labels) = pages(96, seed=0), pages(120, seed=1)
    shuffled = np.random.default_rng(2).permutation(test).tolist()
    known = hierarchy.encode(train)
    assert accuracy(known, train_labels, hierarchy.encode(test), test_labels) > 0.95
    assert accuracy(known, train_labels, hierarchy.encode(shuffled), test_labels) < 0.4


def test_verdict_names_the_label_itself_rather_than_its_ancestor(hierarchy):
    verdicts = hierarchy.encode(["あ鳥", "あ川", "あ町"]).values[:, HIDDEN_WIDTH:]
    probabilities = np.exp(verdicts.astype(float))
    assert probabilities[[0, 1, 2], [BIRD, RIVER, PLACE]].min() > 0.8
    assert probabilities[[0, 1], [LIFE, PLACE]].max() < 0.2


def test_vector_does_not_depend_on_its_neighbours(hierarchy):
    together = hierarchy.encode(["あいうえおかき川" * 9, "鳥"])
    np.testing.assert_allclose(together.values[1], hierarchy.encode(["鳥"]).values[0], atol=0.01)


def test_missing_text_is_absent(hierarchy):
    assert hierarchy.read(Article(text=" \n"), NO_MEDIA) is None
    assert hierarchy.encode([]).values.shape == (0, HIDDEN_WIDTH + len(TAXONOMY))


def test_fit_is_repeatable_and_outlives_its_model_and_folder(tiny_encoder, tmp_path):
    model = shutil.copytree(tiny_encoder, tmp_path / "model")
    first, second = (fit(str(model), tmp_path / name, *pages(40, 0), steps=3) for name in "ab")
    shutil.rmtree(model)
    moved = Hierarchy(second.settings, CPU)
    moved.load((tmp_path / "b" / "fitted").rename(tmp_path / "moved"))
    np.testing.assert_array_equal(moved.encode(["あ木"]).values, first.encode(["あ木"]).values)


def test_no_examples_make_every_article_absent(tiny_encoder, tmp_path):
    assert fit(tiny_encoder, tmp_path, [], []).encode(["鳥"]).present.tolist() == [False]


def test_taxonomy_may_be_flat(tiny_encoder, tmp_path):
    flat = Taxonomy("flat", [Node("bird", None, "Bird"), Node("tree", None, "Tree")])
    hierarchy = fit(tiny_encoder, tmp_path, ["鳥", "木"], [0, 1], steps=20, taxonomy=flat)
    assert hierarchy.encode(["鳥", "木"]).values[:, HIDDEN_WIDTH:].argmax(1).tolist() == [0, 1]


def test_priors_are_counted_on_the_labels():
    graph = LabelGraph.count(TAXONOMY, [(BIRD,), (BIRD, TREE), (BIRD, RIVER), (LIFE,), (PLACE,)])
    assert graph.upward == [(BIRD, LIFE, 1), (TREE, LIFE, 1), (RIVER, PLACE, 1)]
    assert graph.downward == [(LIFE, BIRD, 3 / 4), (LIFE, TREE, 1 / 4), (PLACE, RIVER, 1 / 2)]
    assert graph.sideways == [
        (BIRD, TREE, 1 / 3),
        (BIRD, RIVER, 1 / 3),
        (TREE, BIRD, 1),
        (RIVER, BIRD, 1),
    ]


def test_messages_follow_the_edges_with_their_weights():
    network = HierarchyGCN(LabelGraph.count(TAXONOMY, [(BIRD,), (BIRD, RIVER), (TREE,)]), width=1)
    for name, parameter in network.named_parameters():
        if "gate" in name:
            torch.nn.init.zeros_(parameter)  # every gate then lets a half through
    heard = network(2 * torch.eye(5)[..., None])[..., 0].T.detach()
    np.testing.assert_allclose(heard[LIFE], [1, 2 / 3, 1 / 3, 0, 0], rtol=1e-6)
    np.testing.assert_allclose(heard[BIRD], [1, 1, 0, 0, 1 / 2], rtol=1e-6)


def test_recursive_penalty_is_half_the_squared_distance_of_parents_and_children():
    network = HiAGM(torch.zeros(3, 4), LabelGraph.count(TAXONOMY, []), node_width=2)
    network.output.weight.data.zero_()[:, 0] = torch.tensor([1, 2, 4, 10, 10])
    assert network.recursive_penalty().item() == (1**2 + 3**2) / 2
