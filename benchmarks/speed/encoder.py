"""The text encoder beside its peers.

Every system gets the same texts, and tokenising is timed while loading is not. A note's cosine
is to plain transformers in fp32, after the mean vector is subtracted.
"""

import json
import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.peers.encoder import PLAIN, Trial, timed
from benchmarks.speed.timing import PRODUCT, Timing
from wikityper.common.files import atomic_folder, files_in
from wikityper.corpus.article import Article, from_batch
from wikityper.corpus.dumps import find_dumps, read_dump
from wikityper.extractors.encoder import opening
from wikityper.extractors.pretrained import DEFAULT_MODEL, file_of
from wikityper.extractors.runtime import Precision, Runtime
from wikityper.extractors.text import Text, TextSettings

XLMR = TextSettings(model="FacebookAI/xlm-roberta-base", max_tokens=512, pooling="cls")
MINILM = TextSettings(model=DEFAULT_MODEL, pooling="mean")
# Each stage's settings, number of articles and the peers' batch sizes.
STAGES = {
    "XLM-R base, up to 512 tokens": (XLMR, 40, (1, 4)),
    "MiniLM, up to 64 tokens": (MINILM, 400, (32, 8)),
}
WARM_UP = 12
ROOT = Path(__file__).parents[2]


def sample(data: Path, count: int) -> list[Article]:
    """From each wiki of typed/ and from schools/ in turn. The int8 scheme was chosen on odd ids."""
    files = [*files_in([data / "typed/dumps"]), *(data / "schools").glob("*.xml.bz2")]
    wikis = [from_batch(next(read_dump(dump)).articles) for dump in find_dumps(files)]
    wikis = [[page for page in wiki if page.page_id % 2 == 0] for wiki in wikis]
    for wiki in wikis:
        random.Random(0).shuffle(wiki)
    turns = zip(*map(cycle, wikis), strict=True)
    return list(islice((page for turn in turns for page in turn), count))


def centred_cosine(vectors: np.ndarray, exact: np.ndarray) -> float:
    ours, theirs = (each - exact.mean(0) for each in (vectors, exact))
    norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return float(np.mean((ours * theirs).sum(1) / norms))


def product(
    settings: TextSettings, device: str, precision: Precision = "auto"
) -> Callable[[Sequence[Article]], np.ndarray]:
    text = Text(settings, Runtime.choose(device, precision))
    text.load(None)
    return lambda pages: text.encode(
        [(page.title, opening(page, settings.max_tokens)) for page in pages]
    ).values.astype(np.float32)


def trial_of(settings: TextSettings, sizes: Sequence[int], pages: Sequence[Article]) -> Trial:
    folder = str(file_of(settings.model, "config.json").parent)
    texts = [opening(page, settings.max_tokens) for page in pages]
    return Trial(
        folder, settings.max_tokens, settings.pooling, sizes, texts[:WARM_UP], texts[WARM_UP:]
    )


def _backend_libraries(work: Path) -> Path:
    if not (work / "backends").exists():
        with atomic_folder(work / "backends") as folder:
            wanted = ["-r", ROOT / "benchmarks/peers/encoder_backends.txt", "--target", folder]
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            subprocess.run([*pip, *wanted], check=True, stdout=sys.stderr)
    return work / "backends"


def _peers(trial: Trial, folder: Path, libraries: Path) -> dict[str, dict]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "trial.json").write_text(json.dumps(trial._asdict()))
    results = {}
    for group, path in {"torch": {}, "backends": {"PYTHONPATH": str(libraries)}}.items():
        command = [sys.executable, "-m", "benchmarks.peers.encoder", folder / "trial.json", group]
        # OpenVINO's tools send no usage statistics from what they take for CI.
        environment = os.environ | path | {"HF_HUB_OFFLINE": "1", "CI": "true", "NNCF_CI": "1"}
        subprocess.run(command, check=True, cwd=ROOT, env=environment, stdout=sys.stderr)
        results |= json.loads((folder / f"{group}.json").read_bytes())
    return results


def _on_cpu(stage: str, data: Path, work: Path) -> Iterator[Timing]:
    settings, count, sizes = STAGES[stage]
    pages = sample(data, WARM_UP + count)

    def ours(settings: TextSettings, precision: Precision = "auto") -> tuple[float, np.ndarray]:
        encode = product(settings, "cpu", precision)
        encode(pages[:2])
        runs = sizes if precision != "fp32" else sizes[:1]  # as many as a peer gets
        return min((timed(partial(encode, pages[WARM_UP:])) for _ in runs), key=lambda run: run[0])

    results = {PRODUCT: ours(settings), f"{PRODUCT}, bf16": ours(settings, "bf16")}
    folder = work / "encoder" / Path(settings.model).name
    peers = _peers(trial_of(settings, sizes, pages), folder, _backend_libraries(work))
    exact = np.array(peers[PLAIN]["vectors"])

    def row(system: str, seconds: float, vectors: np.ndarray, exact: np.ndarray, more: str = ""):
        note = f"cosine {centred_cosine(vectors, exact):.3f}{more}"
        return Timing(stage, system, count, seconds, note=note)

    for system, result in results.items():
        yield row(system, *result, exact)
    if settings.model == DEFAULT_MODEL:
        default = TextSettings()
        own = ours(default, "fp32")[1]
        yield row(f"{PRODUCT}, default pooling", *ours(default), own, " to its own fp32")
    for system, peer in peers.items():
        batches = f", batches of {peer['batch_size']}"
        yield row(system, peer["seconds"], np.array(peer["vectors"]), exact, batches)


def measure(data: Path, work: Path) -> list[Timing]:
    return [timing for stage in STAGES for timing in _on_cpu(stage, data, work)]
