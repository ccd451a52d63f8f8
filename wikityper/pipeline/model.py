"""The saved model: the classifier, with all that its extractors need."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wikityper.classifier.classifier import Classifier
from wikityper.common.errors import InputError
from wikityper.common.files import atomic_folder, link_or_copy, read_json, write_json
from wikityper.extractors.registry import extractor_type
from wikityper.extractors.runtime import Runtime
from wikityper.pipeline.branch import Branch, describe
from wikityper.pipeline.encoding import LazyEncoder
from wikityper.pipeline.job import Job
from wikityper.pipeline.workspace import FORMAT, MANIFEST, check_format


def save_model(job: Job, classifier: Classifier, branches: Sequence[Branch], inputs: str) -> None:
    """`inputs` is a digest of all that the classifier was trained from."""
    root = job.workspace.root.absolute()
    with atomic_folder(job.workspace.model) as folder:
        classifier.save(folder)
        extractors = {}
        for branch in branches:
            extractor = job.extractor(branch.aspect.name)
            if branch.fit:
                weights = root / branch.fit.folder
                shutil.copytree(weights, folder / extractor.name, copy_function=link_or_copy)
            settings = extractor.settings.model_dump(mode="json")
            extractors[extractor.name] = describe(extractor) | {
                "settings": {key: _relative(value, root) for key, value in settings.items()},
                "fitted": bool(branch.fit),
            }
        manifest = {
            "format": FORMAT,
            "inputs": inputs,
            "taxonomy": classifier.taxonomy.name,
            "types": len(classifier.types),
            "validation": classifier.validation,
            "extractors": extractors,
        }
        write_json(folder / MANIFEST, manifest)


def _relative(value: object, root: Path) -> object:
    inside = isinstance(value, str) and Path(value).is_relative_to(root)
    return f"./{Path(str(value)).relative_to(root).as_posix()}" if inside else value


class Model:
    def __init__(self, folder: Path, runtime: Runtime):
        manifest = read_json(folder / MANIFEST)
        if manifest is None:
            raise InputError("there is no model yet: run `wikityper train` first", folder.parent)
        check_format(manifest, folder)
        self.classifier = Classifier.load(folder)
        self.encoders = {
            name: _encoder(folder, saved, runtime) for name, saved in manifest["extractors"].items()
        }

    def close(self) -> None:
        for encoder in self.encoders.values():
            encoder.close()


def _encoder(folder: Path, saved: dict[str, Any], runtime: Runtime) -> LazyEncoder:
    kind = extractor_type(saved["aspect"])
    settings = {
        key: str(folder.absolute().parent / value) if str(value).startswith("./") else value
        for key, value in saved["settings"].items()
    }
    extractor = kind(kind.settings_type(**settings), runtime)
    # A fitted extractor carries its weights; any other needs the very model it was used with.
    same_model = saved["fitted"] or extractor.identity().get("model") == saved["identity"].get(
        "model"
    )
    if not same_model or kind.version != saved["version"]:
        cause = f"the aspect {kind.name!r} no longer gives the vectors that the model learnt from"
        raise InputError(f"{cause}; run `wikityper train` again", folder)
    return LazyEncoder(extractor, folder / kind.name if saved["fitted"] else None)
