"""The extract stage of one aspect: finds the rows that its feature set lacks, and computes them.

Its three parts hand over through the scratch folder, so that many workers can share `fill`.
"""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from safetensors.numpy import load_file, save_file

from wikityper.classifier.adapter import TEXT
from wikityper.classifier.fusion.network import Aspect
from wikityper.common.batches import batched
from wikityper.common.files import atomic, read_json, write_json
from wikityper.common.hashing import digest, hashes_of
from wikityper.common.parquet import write_table
from wikityper.common.progress import progress
from wikityper.common.threads import in_order
from wikityper.corpus.corpus import ARTICLES_PER_READ, Wiki
from wikityper.extractors.base import Extractor
from wikityper.pipeline.adapter.mapping import described_types, sampled_pages
from wikityper.pipeline.branch import Branch, describe
from wikityper.pipeline.encoding import LazyEncoder
from wikityper.pipeline.job import Job, Stage, combined
from wikityper.pipeline.stages.cascade import cascade_sample, undecided_pages
from wikityper.pipeline.stages.fit import current_fit
from wikityper.pipeline.stages.thumbnails import fetch_thumbnails
from wikityper.store.feature_set import ShardWriter
from wikityper.store.features import Features

# Every page; those that training reads; or those that the cascade has not decided yet.
Scope = Literal["all", "training", "undecided"]
# Workers take runs of rows in turn, so that each reads only part of the corpus. The length must
# not depend on the machine, or they would disagree on who has which rows.
ROWS_PER_TURN = 8192


def extract(job: Job, name: str, scope: Scope = "all") -> Stage:
    return combined([plan(job, name, scope), fill(job, name), commit(job, name)])[0]


def plan(job: Job, name: str, scope: Scope) -> Stage:
    """Give every page its key, and list the pages in scope whose rows are to be computed."""
    extractor, wanted = job.extractor(name), _pages_in(job, name, scope)
    fit = current_fit(job, extractor)
    description = describe(extractor) | {"weights": fit.digest if fit else None}
    fetched = fetch_thumbnails(job, extractor, wanted)
    if scope == "undecided" and not fetched:
        keys = load_file(_plan_file(job, name))["keys"]
    else:
        keys = _keys(job, extractor, len(wanted))
    stored = job.store().feature_set(name, digest(description))
    missing = np.flatnonzero(wanted & ~stored.holds(keys))
    firsts = np.sort(missing[np.unique(keys[missing], return_index=True)[1]])
    with atomic(_plan_file(job, name)) as draft:
        save_file({"keys": keys, "rows": firsts}, draft)
    write_json(_plan_file(job, name).with_suffix(".json"), description)
    return Stage(f"extract:{name}", computed=len(missing), reused=int(wanted.sum()) - len(missing))


def fill(job: Job, name: str, worker: int = 0, workers: int = 1) -> Stage:
    """Compute one worker's share of the planned rows. Run again, it carries on."""
    extractor, store = job.extractor(name), job.store()
    feature_set, description, keys, rows = _load_plan(job, name)
    stored = store.feature_set(name, feature_set)
    turn = np.clip(math.ceil(len(rows) / workers), 1, ROWS_PER_TURN)
    rows = rows[np.arange(len(rows)) // turn % workers == worker]
    rows = rows[~stored.holds(keys[rows])]
    chosen = np.zeros(len(keys), bool)
    chosen[rows] = True
    inputs = (value for batch in _inputs(job, extractor, chosen) for value in batch)
    fit = current_fit(job, extractor)
    encoder = LazyEncoder(extractor, job.workspace.root / fit.folder if fit else None)
    cost = {"seconds": 0.0, "rows": 0}

    def encode(chunk: list[Any]) -> tuple[np.ndarray, Features]:
        encoder.load()
        started = time.perf_counter()
        features = encoder.encode(chunk)
        cost["seconds"] += time.perf_counter() - started
        cost["rows"] += int(features.present.sum())
        return hashes_of(chunk), features  # a picture may have changed since the plan

    # This thread reads the next chunk and writes the last one while another encodes.
    chunks = batched(inputs, extractor.chunk_size)
    with (
        closing(encoder),
        closing(ShardWriter(stored)) as writer,
        closing(in_order(ThreadPoolExecutor(1), encode, chunks, ahead=2)) as encoded,
        progress(f"extract:{name}", len(rows)) as bar,
    ):
        for chunk_keys, features in encoded:
            writer.add(chunk_keys, features)
            bar.update(len(features))
    saved = store.description(name, feature_set)
    if len(rows) or not saved:
        totals = {key: value + (saved or {}).get(key, 0) for key, value in cost.items()}
        store.describe(name, feature_set, description | totals)
    return Stage(f"extract:{name}")


def commit(job: Job, name: str) -> Stage:
    """Make the planned keys the aspect's current ones."""
    workspace, corpus, extractor = job.workspace, job.corpus(), job.extractor(name)
    feature_set, _, keys, _ = _load_plan(job, name)
    stored = job.store().feature_set(name, feature_set)
    held = keys[stored.holds(keys)]
    sample = stored.features(held[:1])
    aspect = Aspect(
        name,
        0 if sample.terms else sample.values.shape[1],
        len(job.taxonomy()) if extractor.supervised else 0,
        extractor.copies,
        extractor.costly,
    )
    for wiki, part in corpus.by_wiki(keys).items():
        _write_keys(workspace.keys / name / f"{wiki}.parquet", corpus[wiki], feature_set, part)
    coverage, fit = float(stored.present(held).mean()), current_fit(job, extractor)
    computed = len(held) / len(keys)
    Branch(aspect, feature_set, fit, corpus.versions, coverage, computed).save(workspace)
    return Stage(f"extract:{name}", coverage=coverage)


def _pages_in(job: Job, name: str, scope: Scope) -> np.ndarray:
    if scope == "undecided":
        return undecided_pages(job)
    wanted = job.labels().used | cascade_sample(job) | (scope == "all")
    return wanted | sampled_pages(job) if name == TEXT and described_types(job) else wanted


def _inputs(
    job: Job, extractor: Extractor[Any, Any], chosen: np.ndarray | None
) -> Iterator[list[Any]]:
    corpus = job.corpus()
    media = job.media(corpus)
    for articles in corpus.articles(extractor.fields, ARTICLES_PER_READ, chosen):
        yield [extractor.read(article, media) for article in articles]


def _keys(job: Job, extractor: Extractor[Any, Any], total: int) -> np.ndarray:
    parts = []
    with progress(f"keys:{extractor.name}", total) as bar:
        for inputs in _inputs(job, extractor, None):
            parts.append(hashes_of(inputs))
            bar.update(len(inputs))
    return np.concatenate(parts)


def _plan_file(job: Job, name: str) -> Path:
    return job.workspace.scratch / "plans" / f"{name}.safetensors"


def _load_plan(job: Job, name: str) -> tuple[str, dict[str, Any], np.ndarray, np.ndarray]:
    """The feature set's name and description, every page's key, and the pages to compute."""
    arrays = load_file(_plan_file(job, name))
    description = read_json(_plan_file(job, name).with_suffix(".json"))
    return digest(description), description, arrays["keys"], arrays["rows"]


def _write_keys(path: Path, wiki: Wiki, feature_set: str, keys: np.ndarray) -> None:
    def repeated(value: str) -> pa.Array:
        return pa.DictionaryArray.from_arrays(np.zeros(len(keys), np.int8), [value])

    table = pa.table(
        {
            "wiki": repeated(wiki.snapshot.wiki),
            "page_id": wiki.page_ids,
            "feature_set": repeated(feature_set),
            "key": keys,
        }
    )
    write_table(path, table, use_dictionary=["wiki", "feature_set"], store_schema=False)
