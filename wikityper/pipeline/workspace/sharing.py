"""Tells the feature store what this workspace needs of it, so that no `gc` removes it."""

import socket
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow.parquet as pq
from msgspec.structs import replace

from wikityper.common.errors import InputError
from wikityper.common.files import read_json, stamp, write_json
from wikityper.common.progress import note
from wikityper.pipeline.job import Job
from wikityper.pipeline.workspace import Workspace
from wikityper.store.store import Store
from wikityper.store.users import Presence, User, Users

POLL_SECONDS = 1.0


@contextmanager
def using_store(job: Job) -> Iterator[None]:
    """Wraps a run. If it stops short, `gc` keeps what it computed for the next one to carry on."""
    workspace, store = job.workspace, checked_store(job)
    earlier = as_user(workspace)
    aspects = {name: _committed(workspace, name) for name in job.config.extractors}
    started = {name: earlier.unfinished.get(name, time.time_ns()) for name in aspects}
    with membership(workspace, store, "run", aspects):
        _save_unfinished(workspace, started)
        to_resume = started
        try:
            yield
            to_resume = earlier.unfinished
        except InputError:
            to_resume = earlier.unfinished
            raise
        finally:
            left = [name for name, last in aspects.items() if _committed(workspace, name) == last]
            with suppress(OSError):  # a full disk must not hide what it did to the run
                _save_unfinished(workspace, {n: to_resume[n] for n in left if n in to_resume})


@contextmanager
def membership(
    workspace: Workspace, store: Store, doing: Literal["run", "gc"], aspects: Collection[str] = ()
) -> Iterator[Presence | None]:
    """Register as active in a shared store during the block, and leave the keys in use claimed."""
    if not store.shared:
        yield None
        return
    # A new id each time, so that an undetected copy of the workspace soon gets one of its own.
    users, name, earlier = Users(store.root), uuid.uuid4().hex[:12], own_ids(workspace)
    _save_ids(workspace, [*earlier, name])
    user = as_user(workspace)
    # A run shields all its saved aspects from `gc`, as it may upload any of their key lists.
    held = dict.fromkeys([*aspects, *_aspects_of(workspace)] if aspects else [], time.time_ns())
    presence = Presence(users, name, replace(user, doing=doing, unfinished=held | user.unfinished))
    settled = False
    try:
        with presence.kept():
            others = _wait_for_gc(presence, earlier, wait=doing == "run")
            presence.user = replace(presence.user, claims=_claims(workspace, users))
            presence.announce()
            settled = True
            for old in filter(others.__contains__, earlier):
                users.forget(old)
            _save_ids(workspace, [*(old for old in earlier if old not in others), name])
            try:
                yield presence
            finally:
                if doing == "run":
                    presence.user = replace(presence.user, claims=_claims(workspace, users))
    finally:
        user = replace(as_user(workspace), claims=presence.user.claims)
        if settled and (user.claims or user.unfinished):
            users.save(name, user)
        else:
            users.forget(name)


def as_user(workspace: Workspace) -> User:
    """The store's record of this workspace when idle, with no claims filled in."""
    saved = read_json(workspace.unfinished) or {"aspects": {}, "time": time.time()}
    return User(
        str(workspace.root.resolve()), socket.gethostname(), saved["time"], saved["aspects"]
    )


def own_ids(workspace: Workspace) -> list[str]:
    """The workspace's ids in shared stores. A copied workspace has none of the original's."""
    saved = read_json(workspace.store_ids)
    if not saved or saved["inode"] != workspace.state.stat().st_ino:
        return []
    there = Path(saved["path"])
    return saved["ids"] if there == workspace.root.resolve() or not there.exists() else []


def keys_in_use(workspace: Workspace, aspect: str) -> dict[str, np.ndarray]:
    """The aspect's keys by feature set: a killed run can leave wikis on different sets."""
    wikis = (read_json(workspace.keys / f"{aspect}.json") or {}).get("sources", {})
    parts: dict[str, list[np.ndarray]] = {}
    for file in sorted((workspace.keys / aspect).glob("*.parquet")):
        if file.stem in wikis or (workspace.corpus / file.name).exists():
            try:
                table = pq.read_table(
                    file, columns=["feature_set", "key"], read_dictionary=["feature_set"]
                )
            except ValueError as error:
                cause = f"the file is damaged ({error}); delete it, and run again"
                raise InputError(cause, file) from error
            for name in table["feature_set"][:1].to_pylist():
                parts.setdefault(name, []).append(table["key"].to_numpy())
    return {name: np.concatenate(keys) for name, keys in parts.items()}


def checked_store(job: Job) -> Store:
    """The job's store. Another workspace's own is refused: its owner cleans it unannounced."""
    store, path = job.store(), job.config.store.path or job.workspace.features
    if store.shared and isinstance(path, Path):
        if path.is_file():
            raise InputError("a feature store is a folder, and this is a file", path)
        owner = Workspace(path.resolve().parent)
        if owner.features == path.resolve() and owner.exists():
            cause = "this is another workspace's own store; move it out, and set store.path in both"
            raise InputError(cause, path)
    return store


def _wait_for_gc(presence: Presence, own: list[str], wait: bool) -> dict[str, User]:
    """The other users, once none runs `gc`. The `own` ids are of runs that have ended."""
    told = False
    while True:
        others = presence.others()
        busy = [user for name, user in others.items() if user.doing == "gc" and name not in own]
        if not busy:
            return others
        who = f"the gc of {busy[0].workspace} on {busy[0].host}"
        if not wait:
            raise InputError(f"{who} is at work on this store; try again later")
        if not told:
            note(f"Waiting for {who} to finish.")
            told = True
        time.sleep(POLL_SECONDS)


def _claims(workspace: Workspace, users: Users) -> dict[str, dict[str, str]]:
    return {a: users.claim(a, keys_in_use(workspace, a)) for a in _aspects_of(workspace)}


def _aspects_of(workspace: Workspace) -> list[str]:
    return sorted(folder.name for folder in workspace.keys.glob("*/"))


def _committed(workspace: Workspace, aspect: str) -> object:
    """Changes with every commit of the aspect."""
    file = workspace.keys / f"{aspect}.json"
    return file.exists() and stamp(file)


def _save_unfinished(workspace: Workspace, aspects: dict[str, int]) -> None:
    if aspects:
        write_json(workspace.unfinished, {"aspects": aspects, "time": time.time()})
    else:
        workspace.unfinished.unlink(missing_ok=True)


def _save_ids(workspace: Workspace, ids: list[str]) -> None:
    place = {"path": str(workspace.root.resolve()), "inode": workspace.state.stat().st_ino}
    write_json(workspace.store_ids, place | {"ids": ids})
