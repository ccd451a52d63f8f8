"""What a workspace holds. Reads only footers and JSON, so it answers at once."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from wikityper.common.files import read_json
from wikityper.corpus.corpus import open_corpus
from wikityper.pipeline.workspace import Workspace, read_manifest


def status(workspace: Workspace) -> dict[str, Any]:
    corpus = open_corpus(workspace.require().corpus)
    sources = corpus.versions
    features = {}
    for file in sorted(workspace.keys.glob("*.json")):
        branch = read_json(file)
        features[file.stem] = {
            "set": branch["feature_set"],
            "coverage": branch["coverage"],
            "computed": branch["computed"],
            "up_to_date": branch["sources"] == sources,
            "drift": branch["fit"] and branch["fit"]["drift"],
        }
    model = read_manifest(workspace.model)
    folders = workspace.corpus, workspace.features, workspace.model, workspace.predictions
    counted: set[int] = set()
    return {
        "articles": corpus.sizes,
        "snapshots": {
            name: {
                "date": wiki.snapshot.date or None,
                "partial": wiki.snapshot.partial,
                "skipped": wiki.snapshot.skipped,
            }
            for name, wiki in corpus.items()
        },
        "new_corrections": workspace.has_new_corrections(),
        "features": features,
        "model": model
        and {"aspects": list(model["extractors"])}
        | {key: model[key] for key in ("taxonomy", "types", "validation")},
        "disk": {
            folder.name: _size(folder, counted)
            for folder in (*folders, workspace.keys, workspace.downloads, workspace.state)
        },
    }


def _size(folder: Path, counted: set[int]) -> int:
    """In bytes. A file with two names counts once, and one that a run just removed not at all."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                file = Path(parent, name).stat()
                total += 0 if file.st_ino in counted else file.st_size
                counted.add(file.st_ino)
    return total
