"""The train stage: trains the classifier, unless nothing it learns from has changed."""

from collections.abc import Sequence

from wikityper.classifier.classifier import Classifier
from wikityper.common.errors import InputError
from wikityper.common.files import read_json
from wikityper.common.hashing import digest
from wikityper.corpus.splits import Part
from wikityper.pipeline.branch import Branch, labelled_pages
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.model import save_model
from wikityper.pipeline.workspace import MANIFEST

VERSION = 1  # raise it when the same inputs give another classifier


def train(job: Job) -> Stage:
    config = job.config
    branches = [Branch.load(job.workspace, name) for name in config.extractors]
    inputs, count = _inputs(job, branches)
    saved = read_json(job.workspace.model / MANIFEST)
    if saved and saved["inputs"] == inputs and not job.refit:
        return Stage("train", reused=count, scores=saved["validation"])

    pages, validation = labelled_pages(job, branches)
    aspects = [b.aspect for b in branches if pages.having([b.aspect.name])]
    if not aspects:
        names = " or ".join(config.extractors)
        raise InputError(f"no labelled page has the input that {names} reads; see --aspects")
    classifier = Classifier.train(
        aspects, job.taxonomy(), pages, validation, config.train, config.decide, config.seed
    )
    save_model(job, classifier, [branch for branch in branches if branch.aspect in aspects], inputs)
    return Stage("train", computed=count, scores=classifier.validation)


def _inputs(job: Job, branches: Sequence[Branch]) -> tuple[str, int]:
    """A digest of all that training reads, and the number of labelled pages."""
    config, labels, taxonomy = job.config, job.labels(), job.taxonomy()
    used = labels.column("part") != Part.NONE
    parts = [
        VERSION,
        [config.train.model_dump(), config.decide.model_dump(), config.seed],
        [taxonomy.name, taxonomy.nodes],
        digest([labels.sets[code] for code in labels.column("known")[used]]),
        *(digest(labels.column(field)[used].tobytes()) for field in ("entities", "part")),
        *((b.feature_set, digest(b.all_keys(job.workspace)[used].tobytes())) for b in branches),
    ]
    return digest(parts), int(used.sum())
