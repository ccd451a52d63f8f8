"""The fit stage of one aspect: fits its extractor, unless the last fit still holds."""

import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from wikityper.classifier.fusion.joint import JointHead
from wikityper.common.errors import InputError
from wikityper.common.files import (
    files_in,
    read_json,
    recover_folder,
    replace_folder,
    stamp,
    write_json,
)
from wikityper.common.hashing import KeyIndex, digest, digest_files, hash_of, mix
from wikityper.common.parquet import row_groups
from wikityper.common.spool import Spool
from wikityper.corpus.article import normalise_title
from wikityper.corpus.corpus import articles_in
from wikityper.corpus.labels import UNLABELLED
from wikityper.corpus.labels.splits import Labels, Part
from wikityper.extractors.base import Examples, Extractor
from wikityper.extractors.entities.keys import keys_of, union
from wikityper.extractors.runtime import seeded
from wikityper.extractors.text import Text, TextSettings
from wikityper.pipeline.branch import Branch, Fit, describe, labelled_pages
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.stages.id_table import id_table_of
from wikityper.pipeline.stages.thumbnails import fetch_thumbnails

MAX_DRIFT = 0.2
MAX_WHOLE_TRIPLES = 20_000_000  # of more, only those about the corpus are learnt from


class WorkspaceData:
    """FitData from a workspace."""

    def __init__(self, job: Job, extractor: Extractor[Any, Any], scratch: Path):
        self._job, self._extractor, self._corpus = job, extractor, job.corpus()
        self.taxonomy, self.seed = job.taxonomy(), job.config.seed
        self.scratch, self.common = scratch, job.workspace.scratch

    @property
    def wikis(self) -> dict[str, int]:
        return {name: wiki.size for name, wiki in self._corpus.items()}

    def articles(self, fields: Sequence[str], wiki: str | None = None) -> Iterator[pa.RecordBatch]:
        for name, each in self._corpus.items():
            if wiki in (None, name):
                yield from each.batches(fields)

    def triples(self) -> Iterator[pa.RecordBatch]:
        if not (path := self._job.workspace.triples).exists():
            return
        is_vast = pq.read_metadata(path).num_rows > MAX_WHOLE_TRIPLES
        for table in row_groups(path):
            for batch in table.to_batches():
                if is_vast:
                    batch = batch.filter(self._items.find(keys_of(batch["head"])) >= 0)
                yield batch

    @cached_property
    def _items(self) -> KeyIndex:
        """The keys of the Wikidata ids of the articles and of their links' targets."""
        batches = self.articles(["qid", "link_qids"])
        columns = (ids for batch in batches for ids in (batch["qid"], batch["link_qids"].flatten()))
        return KeyIndex(union(keys_of(pc.unique(ids)) for ids in columns))

    def ids(self, wiki: str) -> Iterator[pa.RecordBatch]:
        id_table = id_table_of(self._job, self._corpus, {wiki})
        id_table = id_table.select(["qid", "title"]).drop_null()
        for batch in id_table.to_batches():
            titles = pa.array(map(normalise_title, batch["title"].to_pylist()), pa.string())
            yield batch.set_column(1, "title", titles)

    def examples(self) -> Examples:
        return self.labelled[0]

    @cached_property
    def labels(self) -> Labels:
        return self._job.labels()

    def identities(self, chosen: np.ndarray) -> np.ndarray:
        """Hashes of these pages and their entities: new ids change one, a new dump the other."""
        wikis = self._corpus.items()
        pages = [mix(wiki.column("page_id").to_numpy(), hash_of(name)) for name, wiki in wikis]
        return np.union1d(np.concatenate(pages)[chosen], self.labels.column("entities")[chosen])

    @cached_property
    def labelled(self) -> tuple[Examples, np.ndarray, np.ndarray]:
        """The examples, a hash of each, and which of the training pages they are."""
        labels, extractor = self.labels, self._extractor
        training = labels.column("part") == Part.TRAIN
        types = [labels.sets[code] for code in labels.column("known")[training]]
        fetch_thumbnails(self._job, extractor, training)
        media = self._job.media(self._corpus)
        articles = chain.from_iterable(articles_in(self._corpus, extractor.fields, 256, training))
        inputs: Spool[Any] = Spool(self.common)
        hashes, kept = [], []
        for number, article in enumerate(articles):
            if (value := extractor.read(article, media)) is not None:
                inputs.append(value)
                hashes.append(hash_of([value, types[number]]))
                kept.append(number)
        entities = labels.column("entities")[training][kept]
        examples = Examples(inputs, [types[number] for number in kept], entities)
        return examples, np.array(hashes, np.uint64), np.array(kept, np.int64)


def waits_for_others(job: Job, name: str) -> bool:
    """Joint fine-tuning needs the other aspects' vectors."""
    settings = job.config.extractors[name]
    return isinstance(settings, TextSettings) and settings.finetune == "joint"


def fit(job: Job, name: str) -> Stage:
    extractor = job.extractor(name)
    folder = _folder(job, extractor)
    draft = folder.with_name(f"{folder.name}.draft")
    data = WorkspaceData(job, extractor, draft / "scratch")
    basis = data.labelled[1] if extractor.supervised else extractor.basis(data)
    if basis is None:
        return Stage(f"fit:{name}")
    if extractor.supervised and not data.labels.column("known").any():
        raise InputError(f"the aspect {name!r} learns from labels: give some with --labels")
    basis = np.unique(basis)

    recover_folder(folder)
    drift = _drift(data, folder, basis)
    if drift <= MAX_DRIFT and not job.refit:
        write_json(folder / "fit.json", read_json(folder / "fit.json") | {"drift": drift})
        return Stage(f"fit:{name}", reused=1)
    _fit_anew(job, extractor, data, basis, draft)
    replace_folder(draft, folder)
    return Stage(f"fit:{name}", computed=1)


def current_fit(job: Job, extractor: Extractor[Any, Any]) -> Fit | None:
    """What the fit stage left, or None if the extractor has nothing to fit."""
    folder = _folder(job, extractor)
    weights = (folder / "weights").relative_to(job.workspace.root).as_posix()
    saved = read_json(folder / "fit.json")
    return Fit(weights, **saved) if saved else None


def _folder(job: Job, extractor: Extractor[Any, Any]) -> Path:
    """Named by a digest of all that calls for a new fit at once."""
    files = [stamp(file) for file in files_in(extractor.settings.files().values())]
    parts = [describe(extractor), files, job.config.seed]
    if extractor.supervised:
        parts.append([(node.id, node.parent) for node in job.taxonomy().nodes])
    if waits_for_others(job, extractor.name):
        train = job.config.train
        parts += [list(job.config.extractors), train.hidden, train.activation, train.output]
    return job.workspace.fitted / extractor.name / digest(parts)


def _drift(data: WorkspaceData, folder: Path, basis: np.ndarray) -> float:
    """The share of what the last fit read that has changed since; all of it if it is void."""
    if not folder.exists():
        return 1.0
    saved = load_file(folder / "basis.safetensors")
    if len(saved["seen"]) and np.isin(saved["seen"], _held_out(data)).any():
        return 1.0  # it has seen labels that it must now be judged on
    return changed_share(saved["basis"], basis)


def changed_share(old: np.ndarray, new: np.ndarray) -> float:
    """Of two sets of hashes."""
    same = int(np.isin(new, old, assume_unique=True).sum())
    return min(1.0, (max(len(new), len(old)) - same) / max(1, len(old)))


def _held_out(data: WorkspaceData) -> np.ndarray:
    labels = data.labels
    entities = labels.column("entities")
    held_out = (labels.column("part") == Part.VALIDATION) | (labels.column("test") != UNLABELLED)
    return data.identities(np.isin(entities, entities[held_out]))


def _fit_anew(
    job: Job, extractor: Extractor[Any, Any], data: WorkspaceData, basis: np.ndarray, draft: Path
) -> None:
    # A killed fit's checkpoints are of use only on the very same data.
    started = {"basis": digest(basis.tobytes())}
    if read_json(draft / "fit.json") != started:
        shutil.rmtree(draft, ignore_errors=True)
        write_json(draft / "fit.json", started)
    weights = draft / "weights"
    shutil.rmtree(weights, ignore_errors=True)
    weights.mkdir()
    data.scratch.mkdir(exist_ok=True)
    with seeded(job.config.seed):
        if isinstance(extractor, Text) and waits_for_others(job, extractor.name):
            others = [name for name in job.config.extractors if name != extractor.name]
            branches = [Branch.load(job.workspace, name) for name in others]
            pages = labelled_pages(job, branches)[0].subset(data.labelled[2])
            fixed = [branch.aspect for branch in branches]
            head = partial(JointHead, fixed=fixed, pages=pages, settings=job.config.train)
            extractor.fit(data, weights, head)
        else:
            extractor.fit(data, weights)
    shutil.rmtree(data.scratch)
    seen = data.identities((data.labels.column("part") == Part.TRAIN) & extractor.supervised)
    save_file({"basis": basis, "seen": seen}, draft / "basis.safetensors")
    write_json(draft / "fit.json", {"digest": digest_files(weights, weights.rglob("*"))})
