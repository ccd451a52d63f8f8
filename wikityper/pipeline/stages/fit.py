"""The fit stage of one aspect: fits its extractor, unless the last fit still holds."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from wikityper.common.errors import InputError
from wikityper.common.files import (
    files_in,
    read_json,
    recover_folder,
    replace_folder,
    stamp,
    write_json,
)
from wikityper.common.hashing import digest, digest_files
from wikityper.corpus.labels.matching import UNLABELLED
from wikityper.corpus.labels.splits import Part
from wikityper.extractors.base import Extractor
from wikityper.extractors.runtime import seeded
from wikityper.pipeline.branch import Fit, describe
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.stages.fit_data import WorkspaceData

MAX_DRIFT = 0.2


def fit(job: Job, name: str) -> Stage:
    extractor = job.extractor(name)
    folder = _folder(job, extractor)
    draft = folder.with_name(f"{folder.name}.draft")
    data = WorkspaceData(job, extractor, draft / "scratch")
    basis = data.labelled[1] if extractor.supervised else extractor.basis(data)
    if basis is None:
        return Stage(f"fit:{name}")
    if extractor.supervised and not data.labels.known.any():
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
    """The fit's folder, named by a digest of settings and files, so that a change refits."""
    files = [stamp(file) for file in files_in(extractor.settings.files().values())]
    parts = [describe(extractor), files, job.config.seed]
    if extractor.supervised:
        parts.append([(node.id, node.parent) for node in job.taxonomy().nodes])
    if extractor.joint:
        train = job.config.train
        parts += [list(job.config.extractors), train.hidden, train.activation, train.output]
    return job.workspace.fitted / extractor.name / digest(parts)


def _drift(data: WorkspaceData, folder: Path, basis: np.ndarray) -> float:
    """The share of what the last fit read that has changed since; 1 if that fit cannot be kept."""
    if not folder.exists():
        return 1.0
    saved = load_file(folder / "basis.safetensors")
    if len(saved["seen"]) and np.isin(saved["seen"], _held_out(data)).any():
        return 1.0  # it was trained on pages that are now validation or test pages
    return changed_share(saved["basis"], basis)


def changed_share(old: np.ndarray, new: np.ndarray) -> float:
    """The share of the old hashes that were removed, replaced or added to."""
    same = int(np.isin(new, old, assume_unique=True).sum())
    return min(1.0, (max(len(new), len(old)) - same) / max(1, len(old)))


def _held_out(data: WorkspaceData) -> np.ndarray:
    labels = data.labels
    entities = labels.entities
    held_out = (labels.part == Part.VALIDATION) | (labels.test != UNLABELLED)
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
        extractor.fit(data, weights)
    shutil.rmtree(data.scratch)
    seen = data.identities((data.labels.part == Part.TRAIN) & extractor.supervised)
    save_file({"basis": basis, "seen": seen}, draft / "basis.safetensors")
    write_json(draft / "fit.json", {"digest": digest_files(weights, weights.rglob("*"))})
