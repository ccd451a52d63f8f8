"""wikityper.toml: the options given so far, with the user's own edits and comments."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from wikityper.common.errors import InputError
from wikityper.common.files import write_bytes
from wikityper.pipeline.job import Job
from wikityper.pipeline.settings.config import (
    FILE_LISTS,
    Config,
    build_config,
    group_type,
    validate,
)
from wikityper.pipeline.workspace import Workspace
from wikityper.pipeline.workspace.migrations import migrate_options

_HEADER = "# The options of `wikityper run`. Paths are absolute, or relative to this folder.\n"
_NAME_OR_FOLDER = ("model", "backbone")


class Options:
    def __init__(self, workspace: Workspace):
        self._workspace, self._file = workspace, workspace.options
        self._root = workspace.root.absolute()
        try:
            text = self._file.read_text("utf-8-sig") if self._file.is_file() else _HEADER
            self._document = tomlkit.parse(text)
        except (TOMLKitError, UnicodeDecodeError) as error:
            raise InputError(f"not valid TOML: {error}", self._file) from error
        migrate_options(self._document, workspace.format)
        self._saved = tomlkit.dumps(self._document).encode()

    def update(self, given: Mapping[str, Any]) -> None:
        """Take options by dotted name, with paths from the current folder. "" unsets one."""
        for name, value in given.items():
            section, _, key = name.replace("-", "_").rpartition(".")
            known = group_type(section or None).model_fields
            table: Any = self._document.get(section, {}) if section else self._document
            if not isinstance(table, dict):
                raise InputError(f"{section!r} should be a table, [{section}]", self._file)
            if value in ("", [""]):
                if key not in table and key not in known:
                    raise InputError(f"there is no setting {name!r}")
                table.pop(key, None)
                continue
            typed = validate(section or None, {key: value}, None)[key]
            saved = _with_paths(key, typed, Path.cwd(), self._portable)
            if section:
                self._document.setdefault(section, tomlkit.table())[key] = saved
            else:
                self._document[key] = saved

    def config(self) -> Config:
        values = self._document.unwrap()
        sections = {name: table for name, table in values.items() if isinstance(table, dict)}
        plain = {key: value for key, value in values.items() if key not in sections}
        resolved = {name: self._resolved(name, table) for name, table in sections.items()}
        return build_config(self._resolved(None, plain) | resolved, self._file)

    def save(self) -> None:
        write_bytes(self._file, tomlkit.dumps(self._document).encode())
        self._workspace.mark_format()

    @contextmanager
    def kept_unless_refused(self) -> Iterator[None]:
        """Bring the earlier options back if a later stage finds fault with the new ones."""
        earlier = self._saved if self._file.is_file() else None
        try:
            yield
        except InputError:
            if earlier is not None and earlier != self._file.read_bytes():
                write_bytes(self._file, earlier)
            raise

    def _resolved(self, section: str | None, values: dict[str, Any]) -> dict[str, Any]:
        typed = validate(section, values, self._file)
        return {key: _with_paths(key, typed[key], self._root, str) for key in values}

    def _portable(self, path: Path) -> str:
        """Relative if the path is inside the workspace, so that the workspace can be moved."""
        path, root = path.parent.resolve() / path.name, self._root.resolve()
        return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def _with_paths(key: str, value: Any, base: Path, to_text: Callable[[Path], str]) -> Any:
    """The value, with each path in it resolved against `base` and formatted by `to_text`."""
    if key in FILE_LISTS:
        return list(map(partial(_with_paths, "", base=base, to_text=to_text), value))
    if not isinstance(value, Path | str):
        return value
    path = base / os.path.expanduser(value)  # noqa: PTH111 - unlike Path's, it never raises
    is_path = (
        isinstance(value, Path)
        or (key in _NAME_OR_FOLDER and path.is_dir())
        or (key == "taxonomy" and path.is_file())
    )
    return to_text(path) if is_path else value


def saved_job(workspace: Workspace, given: Mapping[str, Any] | None = None) -> Job:
    """The workspace's job, with some options changed but not saved."""
    options = Options(workspace)
    options.update(given or {})
    return Job(workspace, options.config())
