"""A workspace's layout, format version and lock."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wikityper.common.errors import InputError
from wikityper.common.files import UNFINISHED, read_json, recover_folder, write_json
from wikityper.pipeline.workspace.migrations import migrated_manifest

FORMAT = 2
MANIFEST = "model.json"
_FOLDERS = ("changes", "corpus", "features", "keys", "model", "predictions", "state")
_OURS = (*_FOLDERS, "report.html", "run.json")


class WorkspaceBusyError(InputError):
    pass


class Workspace:
    def __init__(self, root: Path):
        self.root = root
        self.options = root / "wikityper.toml"
        self.corpus = root / "corpus"
        self.features = root / "features"
        self.keys = root / "keys"
        self.model = root / "model"
        self.predictions = root / "predictions"
        self.last_run = root / "run.json"
        self.report = root / "report.html"
        self.changes = root / "changes"
        self.corrections = root / "corrections.tsv"  # labels that replace any others of their pages
        self.downloads = root / "downloads"
        self.thumbnails = self.downloads / "thumbnails"
        self.state = state = root / "state"
        self.held_out = state / "held_out.parquet"
        self.fitted = state / "fitted"
        self.labels = state / "labels.parquet"
        self.adapted_on = state / "adapted_on.safetensors"
        self.triples = state / "triples.parquet"
        self.download_dates = state / "downloaded.json"
        self.unfinished = state / "unfinished.json"
        self.store_ids = state / "store_ids.json"
        self.scratch = state / "scratch"  # emptied before and after every run
        self._format = state / "format.json"

    def exists(self) -> bool:
        """Whether this is a workspace. One from a later version is refused."""
        saved = read_json(self._format) if self.state.is_dir() else None
        if saved:
            check_format(saved, self.root)
        return bool(saved)

    @property
    def format(self) -> int:
        return int((read_json(self._format) or {"format": FORMAT})["format"])

    def mark_format(self) -> None:
        write_json(self._format, {"format": FORMAT})

    def require(self) -> "Workspace":
        if not self.exists():
            cause = "not a workspace: name one first, or make one with `wikityper run`"
            raise InputError(cause, self.root)
        return self

    def has_new_corrections(self) -> bool:
        """Whether corrections.tsv has changed since the last run read it."""
        if not (self.corrections.exists() and self.labels.exists()):
            return False
        return self.corrections.stat().st_mtime_ns > self.labels.stat().st_mtime_ns

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Sole use of the workspace. A new one is removed again if nothing came into it."""
        made = not self.root.exists()
        new = not self.exists()
        if new:
            self.create()
        lock = FileLock(self.state / "lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise WorkspaceBusyError("another run is using this workspace", self.root) from None
        try:
            self._sweep()
            self.scratch.mkdir()
            yield
        finally:
            self._sweep()
            lock.release()
            downloaded = any(path.is_file() for path in self.downloads.rglob("*"))
            if new and not self.corpus.exists() and not downloaded:
                shutil.rmtree(self.root if made else self.state)

    def create(self) -> None:
        if self.root.is_file():
            raise InputError("a workspace is a folder, and this is a file", self.root)
        # An empty state folder is what a crash at this very step leaves.
        taken = [name for name in _OURS if (self.root / name).exists()]
        if taken and (taken != ["state"] or any(self.state.glob("[!.]*"))):
            cause = f"not a workspace, and a run would write over its {taken[0]!r}"
            raise InputError(f"{cause}; choose a new or empty folder", self.root)
        self.mark_format()

    def _sweep(self) -> None:
        """Clear away what a killed run left half done."""
        recover_folder(self.model)
        shutil.rmtree(self.scratch, ignore_errors=True)
        drafts = [*self.root.glob(f"{UNFINISHED}*")]
        for name in (*_OURS, self.downloads.name):
            if not (self.root / name).is_symlink():  # other workspaces may be writing there
                drafts += (self.root / name).rglob(f"{UNFINISHED}*")
        for draft in drafts:
            if draft.is_dir():
                shutil.rmtree(draft)
            else:
                draft.unlink(missing_ok=True)


def means_base_model(path: Path) -> bool:
    """Whether the user means the base model. A folder of that name comes first."""
    return path == Path("base") and not path.exists()


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """What model.json says, or None if there is no model."""
    if (saved := read_json(folder / MANIFEST)) is None:
        return None
    check_format(saved, folder)
    return migrated_manifest(saved)


def check_format(saved: dict[str, object], path: Path) -> None:
    if saved.get("format") not in range(1, FORMAT + 1):
        raise InputError(
            f"saved in format {saved.get('format')}, but this wikityper reads up to format "
            f"{FORMAT}; upgrade wikityper",
            path,
        )
