"""Times the encoder's peers: `python -m benchmarks.peers.encoder TRIAL GROUP`.

A process of its own, which imports nothing of wikityper, since the ONNX and OpenVINO back ends
need older libraries. Exports are kept beside the trial's file.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

Encode = Callable[..., np.ndarray]  # takes texts and `batch_size`
PLAIN = "transformers, fp32"


class Trial(NamedTuple):
    model: str  # a folder
    max_tokens: int
    pooling: str
    batch_sizes: Sequence[int]  # each is timed, and the best counts
    warm_up: list[str]
    texts: list[str]


def sentence_transformer(trial: Trial, device: str = "cpu", **options: Any) -> Any:
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling

    model = SentenceTransformer(trial.model, device=device, **options)
    model.max_seq_length = trial.max_tokens
    model[1] = Pooling(model.get_embedding_dimension(), trial.pooling)
    return model


def _plain(trial: Trial) -> Encode:
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(trial.model)
    model = AutoModel.from_pretrained(trial.model)
    options = {"truncation": True, "max_length": trial.max_tokens, "return_tensors": "pt"}

    @torch.inference_mode()
    def encode(texts: list[str], batch_size: int) -> np.ndarray:
        vectors = []
        for first in range(0, len(texts), batch_size):
            batch = tokenizer(texts[first : first + batch_size], padding=True, **options)
            states, mask = model(**batch).last_hidden_state, batch["attention_mask"][..., None]
            mean = (states * mask).sum(1) / mask.sum(1)
            vectors.append(states[:, 0] if trial.pooling == "cls" else mean)
        return torch.cat(vectors).numpy()

    return encode


def _torch_peers(trial: Trial, exports: Path) -> Iterator[tuple[str, Encode]]:
    yield PLAIN, _plain(trial)
    model = sentence_transformer(trial)
    yield "sentence-transformers, fp32", model.encode
    yield "sentence-transformers, bf16", model.bfloat16().encode


def _backend_peers(trial: Trial, exports: Path) -> Iterator[tuple[str, Encode]]:
    files = {
        "ONNX, optimised": ("onnx", "model_O3.onnx"),
        "ONNX, int8": ("onnx", "model_qint8_avx512_vnni.onnx"),
        "OpenVINO": ("openvino", "openvino_model.xml"),  # in bf16 where the CPU has it
        "OpenVINO, int8": ("openvino", "openvino_model_int8.xml"),
    }
    for name, (backend, file) in files.items():
        folder = exports / backend
        if not (folder / backend / file).exists():
            (_export_onnx if backend == "onnx" else _export_openvino)(trial, folder)
        model = sentence_transformer(
            trial._replace(model=str(folder)),
            backend=backend,
            model_kwargs={"file_name": f"{backend}/{file}"},
        )
        yield f"sentence-transformers, {name}", model.encode


def _export_onnx(trial: Trial, folder: Path) -> None:
    import sentence_transformers as library

    model = sentence_transformer(trial, backend="onnx")
    model.save_pretrained(str(folder))
    library.export_optimized_onnx_model(model, "O3", str(folder))
    library.export_dynamic_quantized_onnx_model(model, "avx512_vnni", str(folder))


def _export_openvino(trial: Trial, folder: Path) -> None:
    """Static int8 as the library's own export makes it, but calibrated on articles, not GLUE."""
    import nncf
    import openvino

    model = sentence_transformer(trial, backend="openvino")
    model.save_pretrained(str(folder))
    graph = openvino.Core().read_model(folder / "openvino" / "openvino_model.xml")
    tokenise = partial(
        model.tokenizer,
        truncation=True,
        max_length=trial.max_tokens,
        return_token_type_ids=True,
        return_tensors="np",
    )
    names = [port.any_name for port in graph.inputs]
    samples = [{name: batch[name] for name in names} for batch in map(tokenise, trial.warm_up)]
    small = nncf.quantize(graph, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER)
    openvino.save_model(small, folder / "openvino" / "openvino_model_int8.xml", False)


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    started = time.perf_counter()
    vectors = work()
    return time.perf_counter() - started, vectors


def main() -> None:
    file, group = Path(sys.argv[1]), sys.argv[2]
    trial, results = Trial(**json.loads(file.read_bytes())), {}
    peers = {"torch": _torch_peers, "backends": _backend_peers}[group]
    for name, encode in peers(trial, file.parent):
        encode(trial.warm_up[:2], batch_size=2)
        # fp32 is far behind at any batch size, and takes long.
        sizes = trial.batch_sizes[:1] if name.endswith("fp32") else trial.batch_sizes
        runs = {size: timed(partial(encode, trial.texts, batch_size=size)) for size in sizes}
        size, (seconds, vectors) = min(runs.items(), key=lambda run: run[1][0])
        results[name] = {"seconds": seconds, "batch_size": size, "vectors": vectors.tolist()}
    file.with_name(f"{group}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
