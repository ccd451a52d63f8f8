"""The model folder: the classifier, with all that its extractors need, and a model card."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

from wikityper.classifier.classifier import Classifier
from wikityper.common.errors import InputError
from wikityper.common.files import atomic_folder, link_or_copy, write_json
from wikityper.extractors.pretrained import not_given
from wikityper.extractors.registry import extractor_type
from wikityper.extractors.runtime import Runtime
from wikityper.pipeline.branch import Branch, describe
from wikityper.pipeline.encoding import LazyEncoder
from wikityper.pipeline.job import Job
from wikityper.pipeline.model.card import model_card
from wikityper.pipeline.workspace import FORMAT, MANIFEST

PRETRAINED = "pretrained"


def save_model(job: Job, classifier: Classifier, branches: Sequence[Branch], inputs: str) -> None:
    """`inputs` is a digest of all that the classifier was trained from."""
    with atomic_folder(job.workspace.model) as folder:
        classifier.save(folder)
        manifest = {
            "format": FORMAT,
            "inputs": inputs,
            "taxonomy": classifier.taxonomy.name,
            "types": len(classifier.types),
            "validation": classifier.validation,
            "gains": classifier.gains,
            "extractors": {b.aspect.name: _save_extractor(job, b, folder) for b in branches},
        }
        write_json(folder / MANIFEST, manifest)
        (folder / "README.md").write_text(model_card(job, classifier, manifest), "utf-8")


def _save_extractor(job: Job, branch: Branch, folder: Path) -> dict[str, Any]:
    extractor = job.extractor(branch.aspect.name)
    if branch.fit:
        weights = job.workspace.root / branch.fit.folder
        shutil.copytree(weights, folder / extractor.name, copy_function=link_or_copy)
    # A model may be shared, so drop local folders from paths. A fit has copied what it needs.
    settings = {
        key: Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
        for key, value in extractor.settings.model_dump(mode="json").items()
        if key not in extractor.speed_settings
    }
    pretrained = Path(getattr(extractor.settings, "model", ""))
    if pretrained.is_absolute() and not branch.fit:
        (copy := folder / PRETRAINED / extractor.name).mkdir(parents=True)
        for file in filter(Path.is_file, pretrained.iterdir()):
            link_or_copy(file.resolve(), copy / file.name)
    return describe(extractor) | {
        "settings": settings,
        "fitted": bool(branch.fit),
        "feature_set": branch.feature_set,
    }


def load_encoder(
    folder: Path, saved: dict[str, Any], runtime: Runtime, local: dict[str, Any]
) -> LazyEncoder:
    """`local` has this machine's settings for the aspect, of which those for speed apply."""
    kind = extractor_type(saved["aspect"])
    settings = {
        key: str(folder.absolute().parent / value) if str(value).startswith("./") else value
        for key, value in saved["settings"].items()
        if key not in kind.speed_settings  # a stranger's model must not name a program to run
    } | {key: value for key, value in local.items() if key in kind.speed_settings}
    if (copy := folder / PRETRAINED / kind.name).is_dir():
        settings["model"] = str(copy.absolute())
    extractor = kind(kind.settings_type(**settings), runtime)
    # A fitted extractor carries its weights; any other needs the very model it was used with.
    revision = saved["identity"].get("model")
    if not saved["fitted"] and extractor.identity().get("model") != revision:
        if Path(settings["model"]).is_dir():
            raise _outdated(kind.name, folder)
        settings["model"] = str(download_model(settings["model"], revision))
        extractor = kind(kind.settings_type(**settings), runtime)
    if kind.version != saved["version"]:
        raise _outdated(kind.name, folder)
    return LazyEncoder(extractor, folder / kind.name if saved["fitted"] else None)


def download_model(name: str, revision: str | None) -> Path:
    """A Hugging Face repository, without the copies of its weights in other formats."""
    unused = ["*.bin", "*.h5", "*.msgpack", "*.onnx", "*.ot", "*.pkl", "*.py"]
    try:
        return Path(snapshot_download(name, revision=revision, ignore_patterns=unused))
    except (OSError, ValueError) as error:
        raise InputError(f"not a folder, and {not_given(error)}", name) from error


def _outdated(aspect: str, folder: Path) -> InputError:
    cause = f"the aspect {aspect!r} no longer gives the vectors that the model learnt from"
    return InputError(f"{cause}; run `wikityper train` again", folder)
