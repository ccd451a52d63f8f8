"""Compacts a workspace's feature store, and removes the features and fits that nothing uses."""

import shutil
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from wikityper.common.errors import InputError
from wikityper.common.files import read_json
from wikityper.common.progress import progress
from wikityper.pipeline.job import Job
from wikityper.pipeline.workspace import Workspace
from wikityper.pipeline.workspace.sharing import (
    as_user,
    checked_store,
    keys_in_use,
    membership,
    own_ids,
)
from wikityper.store.collection import Collection
from wikityper.store.users import User, Users


def collect_garbage(job: Job, dry_run: bool = False, forget: Sequence[str] = ()) -> dict[str, Any]:
    """`forget` has the ids of workspaces that no longer use the store."""
    workspace, store = job.workspace, checked_store(job)
    users = Users(store.root)
    with (
        workspace.writing(),
        nullcontext() if dry_run else membership(workspace, store, "gc") as presence,
    ):
        everybody = presence.others() if presence else users.all(time.time())
        own = own_ids(workspace)
        others = {name: user for name, user in everybody.items() if name not in own}
        _check_forgettable(forget, others)
        for name in () if dry_run else forget:
            users.forget(name)
        others = {name: user for name, user in others.items() if name not in forget}
        this = presence.user if presence else as_user(workspace)
        fits = [
            _remove_fit(workspace, fit, dry_run) for fit in _unused_fits(workspace, this.resumable)
        ]
        collection = Collection(
            store.root,
            [this, *others.values()],
            partial(keys_in_use, workspace),
            dry_run,
            presence.check if presence else lambda: None,
        )
        sets = []
        with progress("gc", unit="sets") as bar:
            for outcome in collection.outcomes():
                sets.append(outcome)
                bar.update()
    freed = sum(each.before.bytes - each.after.bytes for each in sets if each.before and each.after)
    return {
        "store": str(store.root),
        "dry_run": dry_run,
        "sets": list(map(asdict, sets)),
        "fits": fits,
        "others": [
            {"id": name, "workspace": user.workspace, "host": user.host, "doing": user.doing}
            for name, user in others.items()
        ],
        "freed_bytes": freed + sum(fit["bytes"] for fit in fits),
    }


def _check_forgettable(names: Sequence[str], others: dict[str, User]) -> None:
    for name in names:
        if name not in others:
            cause = f"no other workspace of this store has the id {name!r}"
            raise InputError(f"{cause}; `wikityper gc --dry-run` lists them")
        if others[name].doing:
            raise InputError(f"{others[name].workspace} is at work, so it cannot be forgotten")


def _unused_fits(workspace: Workspace, unfinished: Container[str]) -> Iterator[Path]:
    """A stopped run may have fits and checkpoints that its keys do not name yet."""
    for aspect in sorted(workspace.fitted.glob("*/")):
        if aspect.name not in unfinished:
            fit = (read_json(workspace.keys / f"{aspect.name}.json") or {}).get("fit")
            used = Path(fit["folder"]).parent.name if fit else None
            yield from (folder for folder in sorted(aspect.glob("*/")) if folder.name != used)


def _remove_fit(workspace: Workspace, folder: Path, dry_run: bool) -> dict[str, Any]:
    files = [path.stat() for path in folder.rglob("*") if path.is_file()]
    size = sum(file.st_size for file in files if file.st_nlink == 1)  # not those linked in model/
    if not dry_run:
        shutil.rmtree(folder.rename(workspace.scratch / "fit"))  # moved first, to be atomic
    return {"aspect": folder.parent.name, "fit": folder.name, "bytes": size}
