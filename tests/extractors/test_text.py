import numpy as np
import pytest
import torch

from tests.signal import accuracy
from tests.tiny import CPU, NO_MEDIA, TAXONOMY, encode, fitted
from tests.wikis import kind_of, page
from wikityper.corpus.article import Article
from wikityper.extractors import tuning
from wikityper.extractors.encoder import Encoder, batches_by_length, run_batches
from wikityper.extractors.encoder.readers import Reader
from wikityper.extractors.text import Text, TextSettings

ARTICLES = [Article(title="Page", text=page(n)["text"]) for n in range(240)]
KINDS = [TAXONOMY.position[kind_of(n)] for n in range(240)]
LABELLED = [(article, (kind,)) for article, kind in zip(ARTICLES, KINDS, strict=True)][:180]


def text(model, **settings):
    return Text(TextSettings(model=model, **settings), CPU)


@pytest.mark.parametrize("pooling", ["layers", "mean", "cls"])
def test_a_vector_does_not_depend_on_its_batch(tiny_encoder, pooling):
    extractor = text(tiny_encoder, pooling=pooling)
    extractor.load(None)
    articles = [Article(title="A"), *ARTICLES[:5], Article(title="長い", text="川 " * 900)]
    together = encode(extractor, articles).values
    alone = np.concatenate([encode(extractor, [article]).values for article in articles])
    np.testing.assert_allclose(together, alone, atol=2e-3)
    assert encode(extractor, []).values.shape == (0, together.shape[1])


def test_only_the_reachable_text_is_read(tiny_encoder):
    extractor = text(tiny_encoder, max_tokens=8)
    read = [extractor.read(Article(text="word " * 99 + end), NO_MEDIA) for end in "ab"]
    assert read[0] == read[1]
    assert extractor.read(Article(), NO_MEDIA) is None
    assert Encoder(tiny_encoder, 4096).max_tokens == 128


def test_frozen_text_carries_the_label_and_shuffled_text_does_not(tiny_encoder):
    extractor = text(tiny_encoder)
    extractor.load(None)
    features = encode(extractor, ARTICLES)
    assert accuracy(features[:180], KINDS[:180], features[180:], KINDS[180:]) > 0.85
    shuffled = features[np.random.default_rng(0).permutation(240)]
    assert accuracy(shuffled[:180], KINDS[:180], shuffled[180:], KINDS[180:]) < 0.55


def test_a_tuned_encoder_gives_its_verdict(tiny_encoder, tmp_path):
    extractor = text(tiny_encoder, finetune=True, epochs=12, learning_rate=3e-3, tune_words=True)
    verdicts = encode(fitted(extractor, tmp_path, labelled=LABELLED), ARTICLES[180:]).values[:, -5:]
    assert np.mean(verdicts.argmax(1) == KINDS[180:]) > 0.9


def test_a_killed_fit_resumes_to_the_same_weights(tiny_encoder, tmp_path, monkeypatch):
    def fit(folder):
        return fitted(text(tiny_encoder, finetune=True, epochs=2), folder, labelled=LABELLED)

    expected = encode(fit(tmp_path / "whole"), ARTICLES[:9]).values
    monkeypatch.setattr(tuning, "CHECKPOINT_SECONDS", 0)
    forward, calls = Reader.forward, []

    def dies_once(self, pages):
        calls.append(len(pages))
        if len(calls) == 8:
            raise KeyboardInterrupt
        return forward(self, pages)

    monkeypatch.setattr(Reader, "forward", dies_once)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "killed")
    resumed = fit(tmp_path / "killed")
    assert len(calls) == 12 + 1
    assert encode(resumed, ARTICLES[:9]).values.tolist() == expected.tolist()


def test_tuning_that_runs_out_of_memory_takes_smaller_parts(tmp_path):
    def weights(memory):
        network = torch.nn.Linear(2, 1, bias=False)
        torch.nn.init.zeros_(network.weight)
        inputs, sizes = torch.tensor([[1.0, 0]] * 20 + [[0, 1.0]] * 12), []

        def loss_of(batch):
            sizes.append(len(batch))
            # The first part fits, so its gradients must not be counted twice.
            if memory == "short" and len(sizes) > 1 and len(batch) > 5:
                raise torch.OutOfMemoryError
            return (network(inputs[batch]) - 0.001).square().mean()

        settings = tuning.TuningSettings(epochs=4, micro_batch=16)
        where = {"name": "line", "runtime": CPU, "seed": 0, "scratch": tmp_path}
        tuning.tune(network, loss_of, len(inputs), settings, **where)
        return network.weight[0].tolist(), sizes

    (short, sizes), (ample, _) = weights("short"), weights("ample")
    assert sizes == [16, 16, 8, *[4] * 32]
    assert short == pytest.approx(ample, rel=1e-4)


def test_batches_keep_to_the_budget_and_shrink_when_memory_runs_out():
    lengths = np.random.default_rng(0).integers(1, 50, 200).tolist()
    batches = list(batches_by_length(lengths, 120))
    assert sorted(np.concatenate(batches)) == list(range(200))
    assert max(len(batch) * max(lengths[n] for n in batch) for batch in batches) <= 120

    done = []

    def forward(batch):
        # Memory runs short only after the first batch, as when another branch takes some.
        if sum(lengths[n] for n in batch) > (100 if done else 800):
            raise torch.OutOfMemoryError
        done.extend(batch)
        return torch.from_numpy(batch.copy())[:, None]

    assert run_batches(forward, lengths, 1, CPU, 800)[:, 0].tolist() == list(range(200))
    assert len(done) == 200
    lengths.append(101)
    with pytest.raises(torch.OutOfMemoryError):
        run_batches(forward, lengths, 1, CPU, 800)


def test_loading_leaves_the_default_type_of_other_threads_alone(tiny_encoder, monkeypatch):
    defaults = []
    monkeypatch.setattr(torch, "set_default_dtype", defaults.append)
    assert Encoder(tiny_encoder, 16, torch.bfloat16).model.dtype == torch.bfloat16
    assert set(defaults) == {torch.float32}
