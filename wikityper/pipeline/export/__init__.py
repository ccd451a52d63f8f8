"""The predictions in other formats. Nothing here imports torch."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from wikityper.common.errors import InputError
from wikityper.common.files import atomic, binary_stdout
from wikityper.common.progress import note
from wikityper.pipeline.export.ntriples import write_ntriples
from wikityper.pipeline.export.predictions import open_predictions
from wikityper.pipeline.export.shinra import write_submission
from wikityper.pipeline.export.spreadsheet import write_csv
from wikityper.pipeline.workspace import Workspace

_WRITERS = {"csv": write_csv, "nt": write_ntriples, "shinra": write_submission}
_SUFFIXES = {".csv": "csv", ".nt": "nt", ".zip": "shinra"}


def export(
    workspace: Workspace,
    path: Path | None,
    format_: str | None = None,
    wikis: Sequence[str] = (),
    min_score: float = 0.0,
) -> None:
    """To stdout if there is no path. Without a format, the path's suffix gives it, or it is CSV."""
    workspace.require()
    if not 0 <= min_score <= 1:
        raise InputError(f"--min-score is a probability from 0 to 1, not {min_score:g}")
    if path:
        _check_target(workspace, path)
    format_ = format_ or (_SUFFIXES.get(path.suffix.lower()) if path else "csv")
    if format_ is None:
        raise InputError(f"end the name in one of {', '.join(_SUFFIXES)}, or give --format", path)
    if workspace.has_new_corrections():
        note(f"The latest changes to {workspace.corrections} are not in this export until a run.")
    with open_predictions(workspace, wikis, min_score) as predictions:
        if path is None:
            with binary_stdout() as out:
                _WRITERS[format_](predictions, out)
        else:
            with atomic(path.resolve()) as draft, draft.open("wb") as file:
                _WRITERS[format_](predictions, file)


def _check_target(workspace: Workspace, path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError("this is not a plain file; name one, or none for stdout", path)
    ours = [workspace.options, workspace.corrections, workspace.last_run, workspace.corpus]
    ours += [workspace.features, workspace.keys, workspace.model, workspace.state]
    ours += [workspace.downloads]
    ours += [*workspace.predictions.glob("*.parquet"), *workspace.predictions.glob("*.jsonl")]
    # An earlier export may have been corrected and given as labels since.
    if any(path.resolve().is_relative_to(kept.resolve()) for kept in [*ours, *_inputs(workspace)]):
        raise InputError("the workspace reads from here, so export to another place", path)


def _inputs(workspace: Workspace) -> list[Path]:
    """Every file and folder among the saved options. `Options` would bring in torch."""
    if not workspace.options.is_file():
        return []
    try:
        options = tomllib.loads(workspace.options.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}", workspace.options) from error
    paths = (workspace.root / os.path.expanduser(text) for text in _texts(options) if text)  # noqa: PTH111
    return list(filter(os.path.exists, paths))  # unlike Path.exists, it never raises


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
