"""On a GPU: the text encoder beside its peer, every recipe, and whole runs.

A note's cosine is to the CPU's vectors in fp32, after their mean is subtracted.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
from msgspec.structs import replace

from benchmarks.datasets import job_of, options_of, wikityper
from benchmarks.peers.encoder import sentence_transformer
from benchmarks.speed.cascade import write_dumps
from benchmarks.speed.encoder import XLMR, centred_cosine, sample, trial_of
from benchmarks.speed.timing import PRODUCT, Timing, seconds_of
from wikityper.app.commands.demo import example_options
from wikityper.extractors.encoder import opening
from wikityper.extractors.encoder.tokens import tokeniser
from wikityper.pipeline.branch import Branch
from wikityper.pipeline.encoding import LazyEncoder
from wikityper.pipeline.job import Job
from wikityper.pipeline.settings.options import saved_job
from wikityper.pipeline.settings.recipes import RECIPES
from wikityper.pipeline.stages.extract import extract
from wikityper.store.features import Features

DEVICE = "cuda:0"
ARTICLES = 100_000
PEER_BATCH_SIZES, PEER_CHUNK = (128, 512), 16_384
COMPARED_PAGES = 48


def cosine_to_cpu(job: Job, name: str) -> float:
    """Of an aspect's stored vectors, on pages spread evenly over those that have one."""
    on_cpu = saved_job(job.workspace, {"device": "cpu", "precision": "fp32"})
    branch, corpus = Branch.load(job.workspace, name), job.corpus()
    extractor = on_cpu.extractor(name)
    keys, stored = branch.all_keys(job.workspace), branch.stored(job.store())
    rows = np.flatnonzero(stored.holds(keys))
    rows = rows[stored.present(keys[rows])]
    rows = rows[:: max(1, len(rows) // COMPARED_PAGES)]
    articles = corpus.each_article(extractor.fields, np.isin(np.arange(len(keys)), rows))
    media = job.media(corpus)
    inputs = [extractor.read(article, media) for article in articles]
    fitted = job.workspace.root / branch.fit.folder if branch.fit else None
    with closing(LazyEncoder(extractor, fitted)) as encoder:
        pair = stored.features(keys[rows]), encoder.encode(inputs)
    return centred_cosine(*(each.values.astype(np.float32) for each in pair))


def cosines(root: Path) -> str:
    job = job_of(root)
    extractors = map(job.extractor, job.config.aspects)
    names = [each.name for each in extractors if each.costly or each.wants_gpu]
    return ", ".join(f"`{name}` {cosine_to_cpu(job, name):.4f}" for name in names)


def parquet_to_parquet(data: Path, work: Path) -> Iterator[Timing]:
    """The whole extract stage. Both systems are timed with loading their model."""
    # Numbered titles, since the store would compute a repeated article once.
    pages = [
        replace(page, wiki="testwiki", page_id=number, title=f"{page.title} {number}")
        for number, page in enumerate(sample(data, ARTICLES), 1)
    ]
    shutil.rmtree(root := work / "xlmr", ignore_errors=True)
    settings = [f"--set=text.{k}={v}" for k, v in XLMR.model_dump(exclude_unset=True).items()]
    dumps = write_dumps(pages, 1, work / "xlmr-dumps")
    wikityper(
        "ingest", root, "--dump", dumps, "--aspects=text", f"--set=device={DEVICE}", *settings
    )
    job, tokenise = job_of(root), tokeniser(XLMR.model, XLMR.max_tokens)

    def texts() -> Iterator[list[str]]:
        for batch in job.corpus().articles(["title", "text"], PEER_CHUNK):
            yield [opening(page, XLMR.max_tokens) for page in batch]

    def peer(batch_size: int) -> None:
        options = {"model_kwargs": {"dtype": torch.bfloat16}}
        model = sentence_transformer(trial_of(XLMR, (), []), DEVICE, **options)
        for number, chunk in enumerate(texts()):
            vectors = model.encode(chunk, batch_size=batch_size, convert_to_tensor=True)
            table = Features.dense(vectors.float().cpu().numpy()).to_arrow()
            pq.write_table(table, work / f"peer-{number}.parquet", use_dictionary=False)

    tokens = sum(len(ids) for chunk in texts() for ids in tokenise(chunk))
    row = partial(Timing, "XLM-R base, Parquet to Parquet", items=tokens, unit="tokens")
    sentence_transformer(trial_of(XLMR, (), []), DEVICE).encode(["Imports, and CUDA's start"])
    yield row(PRODUCT, seconds=seconds_of(extract, job, "text"), note=cosines(root))
    for size in PEER_BATCH_SIZES:
        yield row(f"sentence-transformers, bf16, {size} a batch", seconds=seconds_of(peer, size))


def whole_run(stage: str, root: Path, *options: object) -> Timing:
    seconds = seconds_of(wikityper, "run", root, *options, f"--set=device={DEVICE}")
    stages = json.loads((root / "run.json").read_text())["stages"]
    longest = sorted(stages, key=lambda each: -each["seconds"])[:3]
    note = ", ".join(f"{each['name']} {each['seconds']:.0f} s" for each in longest)
    return Timing(stage, PRODUCT, stages[0]["computed"], seconds, note=f"{note}; {cosines(root)}")


def recipe_on_example(recipe: str, work: Path) -> Timing:
    """Without Chromium, the example's options and so this run leave out `screenshot`."""
    options = example_options(root := work / recipe)
    possible = options.pop("aspects")
    aspects = [name for name in RECIPES[recipe].get("aspects", []) if name in possible]
    words = [f"--{option.replace('_', '-')}={path}" for option, path in options.items()]
    words += [f"--recipe={recipe}", f"--aspects={','.join(aspects)}"]
    return whole_run(f"`{recipe}` on the example", root, *words)


def real_runs(data: Path, work: Path) -> Iterator[Timing]:
    wiki = data / "wild" / "wikis" / "simplewiki-pages-articles.xml.bz2"
    yield whole_run("Simple English, no labels", work / "simple", "--dump", wiki)
    for recipe in ("fast", "best"):
        options = [*options_of("ene", data), f"--recipe={recipe}"]
        yield whole_run(f"`{recipe}` on `typed/`", work / f"typed-{recipe}", *options)


def measure(data: Path, work: Path) -> list[Timing]:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    shutil.rmtree(work := work / "gpu", ignore_errors=True)
    return [
        *parquet_to_parquet(data, work),
        *(recipe_on_example(recipe, work) for recipe in RECIPES),
        *real_runs(data, work),
    ]
