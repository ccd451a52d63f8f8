import json
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors.torch import load_file, save_file

from tests.tiny import CPU
from wikityper.common.errors import InputError
from wikityper.extractors import encoder, pretrained, text
from wikityper.extractors.encoder.attention import FlashAttention
from wikityper.extractors.encoder.int8 import SCHEME, calibration_texts
from wikityper.extractors.encoder.readers import PackedReader, Reader, load_reader
from wikityper.extractors.pretrained import DEFAULT_MODEL, revision_of
from wikityper.extractors.runtime import Runtime, seeded
from wikityper.extractors.text import Text, TextSettings
from wikityper.extractors.workers import WorkerPool, torch_pool

AUTO = Runtime.choose("cpu")
needs_int8 = pytest.mark.skipif(not AUTO.int8, reason="this CPU has no AVX2")
WORDS = re.split(" ", "a bird that sings by the river <pad> 川 flows to the sea, über leaves")
INPUTS = [
    (title, f"{title}. {' '.join(np.random.default_rng(n).choice(WORDS, n))}")
    for n, title in zip(range(0, 72, 2), ["", "Oak", "River Wye"] * 12, strict=True)
]


def write_model(folder, tokenizer, family, head=False, **changes):
    """Six layers, with weights large enough for attention, norms and biases to matter."""
    from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM

    shutil.copytree(tokenizer, folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 6, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 96, "max_position_embeddings": 100, "vocab_size": 400}
    config = AutoConfig.for_model(family, pad_token_id=1, **sizes | changes)
    with seeded(0), torch.no_grad():
        model = (AutoModelForMaskedLM if head else AutoModel).from_config(config)
        for weights in model.parameters():
            weights += torch.randn_like(weights) * 0.12
    model.save_pretrained(folder)
    return str(folder)


def vectors(model, runtime, inputs=INPUTS, **settings):
    extractor = Text(TextSettings(model=model, **settings), runtime)
    extractor.load(None)
    return extractor.encode(inputs).values.astype(np.float32)


def centred_cosine(approximate, exact):
    ours, theirs = (torch.as_tensor(each - exact.mean(0)) for each in (approximate, exact))
    return torch.cosine_similarity(ours, theirs).mean().item()


@pytest.mark.parametrize("pooling", ["layers", "mean", "cls"])
@pytest.mark.parametrize(
    ("family", "head"),
    [("bert", False), ("roberta", True), ("xlm-roberta", False), ("camembert", True)],
)
@torch.inference_mode()
def test_packed_vectors_are_those_of_transformers(tiny_encoder, tmp_path, family, head, pooling):
    model = write_model(tmp_path / "model", tiny_encoder, family, head)
    packed = load_reader(model, 512, pooling, CPU)
    plain = Reader(model, 512, pooling, torch.float32).eval()
    assert isinstance(packed, PackedReader)
    pages = packed.tokenise(INPUTS)
    assert pages == plain.tokenise(INPUTS)
    torch.testing.assert_close(packed(pages), plain(pages), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "changes"),
    [("electra", {}), ("bert", {"hidden_act": "relu"}), ("bert", {"hidden_size": 30})],
)
def test_other_encoders_take_the_plain_path(tiny_encoder, tmp_path, family, changes):
    model = write_model(tmp_path / "model", tiny_encoder, family, **changes)
    assert isinstance(load_reader(model, 64, "mean", CPU), Reader)
    together, alone = (vectors(model, CPU, inputs) for inputs in (INPUTS, INPUTS[1:2]))
    np.testing.assert_allclose(together[1:2], alone, atol=4e-3)


def test_damaged_weights_are_refused(tiny_encoder, tmp_path):
    model = shutil.copytree(tiny_encoder, tmp_path / "model")
    weights = load_file(Path(tiny_encoder) / "model.safetensors")
    del weights["encoder.layer.1.output.dense.bias"]
    save_file(weights, model / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks encoder\.layer\.1\.output"):
        vectors(str(model), CPU)
    os.truncate(model / "model.safetensors", 5000)
    with pytest.raises(InputError, match="cannot be loaded"):
        vectors(str(model), CPU)


@needs_int8
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_int8_survives_outliers_and_ignores_neighbours(tiny_encoder, tmp_path, monkeypatch, dtype):
    model = write_model(tmp_path / "model", tiny_encoder, "bert", num_hidden_layers=2)
    file = Path(model) / "model.safetensors"
    weights = {name: value.clone() for name, value in load_file(file).items()}
    weights["encoder.layer.0.intermediate.dense.weight"][5] *= 300
    weights["encoder.layer.0.output.dense.weight"][:, 5] /= 300
    save_file(weights, file)
    monkeypatch.setattr(text, "SOUND_IN_INT8", {model})
    runtime = replace(AUTO, dtype=dtype)
    quantised = vectors(model, runtime)
    assert centred_cosine(quantised, vectors(model, CPU)) > 0.99
    assert not np.array_equal(quantised, vectors(model, replace(runtime, int8=False)))
    np.testing.assert_allclose(vectors(model, runtime, INPUTS[7:8]), quantised[7:8], atol=4e-3)


def test_only_measured_frozen_models_get_int8(tiny_encoder, monkeypatch):
    def identity(runtime, **settings):
        return Text(TextSettings(model=tiny_encoder, **settings), runtime).identity()

    able, plain = replace(CPU, int8=True), {"model": revision_of(tiny_encoder)}
    assert identity(able) == plain
    assert np.array_equal(vectors(tiny_encoder, able), vectors(tiny_encoder, CPU))
    monkeypatch.setattr(text, "SOUND_IN_INT8", {tiny_encoder})
    assert identity(able) == plain | {"quantisation": SCHEME}
    assert identity(able, finetune=True) == identity(Runtime.choose("cpu", "bf16")) == plain


@pytest.mark.skipif(
    not isinstance(try_to_load_from_cache(DEFAULT_MODEL, "model.safetensors"), str),
    reason="the default model is not in the Hugging Face cache",
)
def test_the_default_model_keeps_its_tokens_and_vectors(shared):
    from wikityper.corpus.dumps import find_dumps, read_dump

    dumps = find_dumps(sorted((shared / "typed/dumps").glob("[adjrz]*")))
    pages = [page for d in dumps for page in next(read_dump(d)).articles.to_pylist()[:60]]
    inputs = [(page["title"], f"{page['title']}. {page['text'][:512]}") for page in pages]
    odd = [
        " a  <mask> b<mask>c <s></s> <pad>",
        "ＦＵＬＬ ﬁ\u200b\t\n😀\0 ",
        "",
        *calibration_texts(),
    ]
    plain = Reader(DEFAULT_MODEL, 64, "layers", torch.float32).eval()
    fast = load_reader(DEFAULT_MODEL, 64, "layers", AUTO)
    every = inputs + [(value, value) for value in odd]
    assert fast.tokenise(every) == plain.tokenise(every)
    if AUTO.int8:
        fast.quantise()
    tokens = fast.tokenise(inputs[::15])
    with torch.inference_mode():
        assert centred_cosine(fast(tokens), plain(tokens)) > 0.99


def test_several_devices_give_the_same_rows_in_order(tiny_encoder, monkeypatch):
    expected = vectors(tiny_encoder, CPU)
    monkeypatch.setitem(encoder.TOKENS_PER_BATCH, "cpu", 64)
    two = replace(CPU, other_devices=(CPU.device,))
    np.testing.assert_allclose(vectors(tiny_encoder, two), expected, atol=2e-3)


def test_workers_run_at_once_and_while_later_parts_are_prepared():
    everyone = threading.Barrier(3, timeout=30)

    def prepare(part):
        if part == 2:
            everyone.wait()
        return part

    def worker(name):
        def work(part):
            if part < 2:
                everyone.wait()
            return part, name

        return work

    parts, names = zip(
        *WorkerPool([worker("a"), worker("b")], 2).map(range(6), prepare), strict=True
    )
    assert parts == tuple(range(6))
    assert set(names[:2]) == {"a", "b"}
    with pytest.raises(ZeroDivisionError):
        WorkerPool([lambda part: 1 / part] * 2, 2).map([1, 0, 1], int)


def test_auto_takes_every_gpu_that_has_the_precision(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "get_device_capability", [(9, 0), (7, 5), (8, 0)].__getitem__)
    runtimes = Runtime.choose("auto", "bf16").each_device()
    assert [str(runtime.device) for runtime in runtimes] == ["cuda", "cuda:2"]
    assert len(Runtime.choose("auto", "fp32").each_device()) == 3


def test_the_flash_attention_call_fits_the_installed_torch():
    attend = FlashAttention(np.array([3, 7]), 2, torch.device("meta"))
    projected = torch.empty(10, 3 * 64, dtype=torch.bfloat16, device="meta")
    assert attend(projected, first_only=False).shape == (10, 64)


def test_a_folder_is_hashed_again_only_when_it_changes(tmp_path, monkeypatch):
    hashed, digest_files = [], pretrained.digest_files
    monkeypatch.setattr(pretrained, "digest_files", lambda *a: hashed.append(1) or digest_files(*a))
    (tmp_path / "config.json").write_text(json.dumps({"size": 1}))
    first = revision_of(str(tmp_path))
    assert (revision_of(str(tmp_path)), len(hashed)) == (first, 1)
    (tmp_path / "config.json").write_text(json.dumps({"size": 22}))
    assert revision_of(str(tmp_path)) != first


def test_a_pool_has_its_own_number_of_torch_threads():
    own = torch.get_num_threads()
    with torch_pool(2, own + 1) as pool, ThreadPoolExecutor(1) as other:
        assert {pool.submit(torch.get_num_threads).result() for _ in range(9)} == {own + 1}
        assert other.submit(torch.get_num_threads).result() == torch.get_num_threads() == own
