from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from tests.signal import accuracy
from tests.tiny import CPU, NO_MEDIA, TAXONOMY, fitted, write_backbone
from wikityper.common.errors import InputError
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.extractors.screenshot import Screenshot, ScreenshotSettings, find_chromium

pytestmark = pytest.mark.skipif(not find_chromium(), reason="Chromium is not installed")

BIRD, RIVER = 1, 4
# Laying out nested columns takes exponential time, with no script.
ENDLESS = '<div style="columns:2;column-gap:0">x y<br>z' * 40


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(write_backbone(tmp_path_factory.mktemp("backbone")))


def illustrated(folder, count):
    """Articles with the same words, whose type shows in the colour of their picture."""
    random = np.random.default_rng(0)
    labels = random.permutation([BIRD, RIVER] * (count // 2))
    for number, label in enumerate(labels):
        colour = random.integers(0, 60, 3) + np.array([190, 0, 0] if label == BIRD else [0, 0, 190])
        size = 20, random.integers(40, 60)
        Image.new("RGB", size, tuple(colour)).save(folder / f"{number}.png")
    articles = [Article(text="The same words.", pictures=[f"{n}.png"]) for n in range(count)]
    return articles, labels, Media({}, [folder])


def test_the_look_of_a_page_carries_its_type(model, tmp_path):
    articles, labels, media = illustrated(tmp_path, 80)
    with closing(Screenshot(ScreenshotSettings(model=model, browsers=2), CPU)) as screenshot:
        screenshot.load(None)
        inputs = [screenshot.read(article, media) for article in articles]
        features = screenshot.encode(inputs)
        order = np.random.default_rng(1).permutation(len(inputs))
        shuffled = screenshot.encode([inputs[number] for number in order])
        assert screenshot.encode([]).values.shape == (0, features.values.shape[1])
    assert accuracy(features[:40], labels[:40], features[40:], labels[40:]) == 1
    assert accuracy(shuffled[:40], labels[:40], shuffled[40:], labels[40:]) < 0.7
    np.testing.assert_allclose(shuffled.values, features.values[order], rtol=2e-3, atol=1e-4)


def test_a_page_that_hangs_costs_that_page_alone(model, capsys):
    settings = ScreenshotSettings(model=model, timeout=3)
    with closing(Screenshot(settings, CPU)) as screenshot:
        screenshot.load(None)
        markups = ("<h1>Before", ENDLESS, "<p>After")
        inputs = [screenshot.read(Article(html=markup), NO_MEDIA) for markup in markups]
        features = screenshot.encode(inputs)
        undisturbed = screenshot.encode(inputs[::2])
    assert features.present.tolist() == [True, False, True]
    np.testing.assert_array_equal(features.values[::2], undisturbed.values)
    assert capsys.readouterr().err.endswith("hung or crashed the browser: 1\n")


def test_fine_tuning_learns_and_stands_alone(tmp_path):
    articles, labels, media = illustrated(tmp_path, 24)
    source = write_backbone(tmp_path / "source")
    settings = ScreenshotSettings(
        model=str(source), finetune=True, epochs=15, batch_size=8, learning_rate=3e-3
    )
    labelled = [(articles[number], (labels[number],)) for number in range(16)]
    with closing(Screenshot(settings, CPU)) as screenshot:
        fitted(screenshot, tmp_path / "work", labelled=labelled, media=media)
        source.rename(tmp_path / "gone")
        screenshot.load((tmp_path / "work" / "fitted").rename(tmp_path / "moved"))
        features = screenshot.encode([screenshot.read(page, media) for page in articles[16:]])
    verdicts = features.values[:, -len(TAXONOMY) :]
    assert verdicts.argmax(1).tolist() == labels[16:].tolist()
    np.testing.assert_allclose(np.exp(verdicts).sum(1), 1, atol=0.01)


def test_fine_tuning_without_labels_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="--labels"):
        fitted(Screenshot(ScreenshotSettings(model=model, finetune=True), CPU), tmp_path)
