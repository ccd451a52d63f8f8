"""The extract stage of one aspect: computes the rows that its feature set lacks."""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.classifier.network import Aspect
from wikityper.common.files import atomic, read_json, write_json
from wikityper.common.hashing import digest, hashes_of
from wikityper.common.progress import progress
from wikityper.corpus.corpus import Wiki
from wikityper.pipeline.branch import Branch, describe
from wikityper.pipeline.encoding import LazyEncoder
from wikityper.pipeline.fit import current_fit
from wikityper.pipeline.job import Job, Stage
from wikityper.store.feature_set import FeatureSet, ShardWriter

ARTICLES_PER_READ = 256


class _Backlog:
    """Inputs that wait for a full chunk, by key."""

    def __init__(self, encoder: LazyEncoder, writer: ShardWriter):
        self._encoder, self._writer = encoder, writer
        self._waiting: dict[int, Any] = {}
        self.seconds, self.rows = 0.0, 0

    def add(self, keys: np.ndarray, inputs: list[Any]) -> None:
        for row in np.flatnonzero(self._writer.lacks(keys)).tolist():
            self._waiting[int(keys[row])] = inputs[row]
            if len(self._waiting) >= self._encoder.extractor.chunk_size:
                self.encode()

    def encode(self) -> None:
        keys, inputs = np.array(list(self._waiting), np.uint64), list(self._waiting.values())
        self._waiting = {}
        # The chunk before may have held the same input.
        new = np.flatnonzero(self._writer.lacks(keys))
        if len(new):
            self._encoder.load()
            started = time.perf_counter()
            features = self._encoder.encode([inputs[row] for row in new])
            self.seconds += time.perf_counter() - started
            self.rows += int(features.present.sum())
            self._writer.add(keys[new], features)


def extract(job: Job, name: str) -> Stage:
    workspace, corpus, extractor = job.workspace, job.corpus(), job.extractor(name)
    fit = current_fit(job, extractor)
    description = describe(extractor) | {"weights": fit.digest if fit else None}
    folder = workspace.features / name / digest(description)
    media, total = job.media(corpus), sum(wiki.size for wiki in corpus.values())
    keys: dict[str, np.ndarray] = {}
    before = FeatureSet(folder)
    with (
        closing(LazyEncoder(extractor, workspace.root / fit.folder if fit else None)) as encoder,
        closing(ShardWriter(before)) as writer,
        progress(f"extract:{name}", total) as bar,
    ):
        backlog = _Backlog(encoder, writer)
        for wiki_name, wiki in corpus.items():
            parts = []
            for articles in wiki.articles(extractor.fields, ARTICLES_PER_READ):
                inputs = [extractor.read(article, media) for article in articles]
                parts.append(hashes_of(inputs))
                backlog.add(parts[-1], inputs)
                bar.update(len(articles))
            keys[wiki_name] = np.concatenate(parts)
        backlog.encode()
    _record_cost(folder.with_suffix(".json"), description, backlog)

    store, every_key = FeatureSet(folder), np.concatenate(list(keys.values()))
    sample = store.features(every_key[:1])
    aspect = Aspect(
        name,
        0 if sample.terms else sample.values.shape[1],
        len(job.taxonomy()) if extractor.supervised else 0,
        extractor.copies,
    )
    for wiki_name, wiki in corpus.items():
        _write_keys(workspace.keys / name / f"{wiki_name}.parquet", wiki, folder, keys[wiki_name])
    sources = {wiki_name: wiki.snapshot.version for wiki_name, wiki in corpus.items()}
    coverage = float(store.present(every_key).mean())
    Branch(aspect, folder.name, fit, sources, coverage).save(workspace)
    reused = int(before.holds(every_key).sum())
    return Stage(f"extract:{name}", computed=total - reused, reused=reused, coverage=coverage)


def _record_cost(path: Path, description: dict[str, Any], backlog: _Backlog) -> None:
    saved = read_json(path) or {"seconds": 0, "rows": 0}
    cost = {"seconds": saved["seconds"] + backlog.seconds, "rows": saved["rows"] + backlog.rows}
    write_json(path, description | cost)


def _write_keys(path: Path, wiki: Wiki, feature_set: Path, keys: np.ndarray) -> None:
    def repeated(value: str) -> pa.Array:
        return pa.DictionaryArray.from_arrays(np.zeros(len(keys), np.int8), [value])

    table = pa.table(
        {
            "wiki": repeated(wiki.snapshot.wiki),
            "page_id": wiki.column("page_id"),
            "feature_set": repeated(feature_set.name),
            "key": keys,
        }
    )
    with atomic(path) as draft:
        pq.write_table(table, draft, use_dictionary=["wiki", "feature_set"], store_schema=False)
