"""The train stage: trains the classifier, unless nothing it learns from has changed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from wikityper.classifier.adapter import BASE
from wikityper.classifier.adapter.classifier import AdaptedClassifier
from wikityper.classifier.classifier import Classifier
from wikityper.common.errors import InputError
from wikityper.common.hashing import digest
from wikityper.common.parquet import write_table
from wikityper.common.progress import note
from wikityper.pipeline.adapter.mapping import aspects_in_use, learns_from_labels, sampled_pages
from wikityper.pipeline.adapter.sample import adaptation_of, has_drifted, remember_sample
from wikityper.pipeline.branch import Branch, aspects_in, labelled_pages, pages_with_features
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.model.documents import result_of
from wikityper.pipeline.model.files import save_model
from wikityper.pipeline.predictions import output
from wikityper.pipeline.stages.cascade import cascade_sample
from wikityper.pipeline.stages.replacing import check_usable, fall_in_score
from wikityper.pipeline.workspace import read_manifest

VERSION = 3  # raise it when the same inputs give another classifier


def train(job: Job) -> Stage:
    config = job.config
    branches = [Branch.load(job.workspace, name) for name in aspects_in_use(job)]
    in_sample = cascade_sample(job) & any(branch.aspect.costly for branch in branches)
    inputs, count = _inputs_digest(job, branches, bool(in_sample.any()))
    saved = read_manifest(job.workspace.model)
    adapts = BASE in config.extractors
    if saved and saved["inputs"] == inputs and not job.refit and not (adapts and has_drifted(job)):
        return Stage("train", reused=count, results={"validation": saved["validation"]})

    classifier = _trained(job, branches, 0 if in_sample.any() else config.cascade.max_loss)
    if in_sample.any():
        sample = pages_with_features(job, branches, in_sample)
        classifier.fit_cascade(sample, config.cascade.max_loss, labelled=False)
    if saved and (fall := fall_in_score(saved["validation"], classifier.validation)):
        if job.unattended:
            check_usable(job, saved, branches, fall)
            note(f"The current model stays: {fall}. `wikityper run` would replace it.")
            results = {"validation": saved["validation"], "held_back": classifier.validation}
            return Stage("train", computed=count, results=results)
        note(f"The new model is clearly worse than the one it replaces: {fall}.")
    _save_held_out(job, classifier)
    save_model(job, classifier, [b for b in branches if b.aspect in classifier.aspects], inputs)
    if adapts:
        remember_sample(job)
    return Stage("train", computed=count, results={"validation": classifier.validation})


def _trained(job: Job, branches: Sequence[Branch], max_loss: float) -> Classifier:
    config, taxonomy = job.config, job.taxonomy()
    pages, validation = labelled_pages(job, branches)
    learns = learns_from_labels(job)
    aspects = aspects_in(pages, branches) if learns else [branch.aspect for branch in branches]
    if not aspects:
        names = " or ".join(config.extractors)
        raise InputError(f"no labelled page has the input that {names} reads; see --aspects")
    rest = config.decide, config.seed, max_loss
    if BASE not in config.extractors:
        return Classifier.train(aspects, taxonomy, pages, validation, config.train, *rest)
    adaptation = adaptation_of(job, branches, pages.plus(validation))
    settings = config.train if learns else None
    return AdaptedClassifier.adapt(
        aspects, taxonomy, adaptation, pages, validation, settings, *rest
    )


def _inputs_digest(job: Job, branches: Sequence[Branch], has_sample: bool) -> tuple[str, int]:
    """A digest of all that training reads, and the number of pages: the labelled ones, if any."""
    config, labels, taxonomy = job.config, job.labels(), job.taxonomy()
    used = labels.used
    parts: list[object] = [
        VERSION,
        [config.train.model_dump(), config.decide.model_dump(), config.seed],
        # The cascade's sample counts by its wikis only: a few changed pages must not retrain.
        [config.cascade.max_loss, has_sample and list(labels.sizes)],
        [taxonomy.name, taxonomy.nodes],
        digest(labels.types(used)),
        *(digest(column[used].tobytes()) for column in (labels.entities, labels.part)),
        *((b.feature_set, digest(b.all_keys(job.workspace)[used].tobytes())) for b in branches),
    ]
    if BASE in config.extractors:
        parts += [labels.notes["basis"], list(labels.sizes), bool(config.labels)]
        parts += [config.derive.sample, config.derive.when, bool(config.derive.rules)]
    return digest(parts), int(used.sum()) or int(sampled_pages(job).sum())


def _save_held_out(job: Job, classifier: Classifier) -> None:
    """What the model said of the validation pages before it was trained on them."""
    labels, corpus, taxonomy = job.labels(), job.corpus(), classifier.taxonomy
    rows = np.flatnonzero(labels.used)[list(classifier.held_out)]
    page_ids = np.concatenate([wiki.page_ids for wiki in corpus.values()])
    gold = [[taxonomy.nodes[n].id for n in known] for known in labels.types(rows)]
    types = [result_of(choice, taxonomy).types for choice in classifier.held_out.values()]
    table = pa.table(
        {
            "wiki": pa.array(list(corpus)).take(corpus.wiki_numbers(rows)),
            "page_id": page_ids[rows],
            "gold": pa.array(gold, pa.list_(pa.string())),
            "types": pa.array(types, output.SCHEMA.field("types").type),
        }
    )
    write_table(job.workspace.held_out, table)
