"""Garbage collection: removes the rows and feature sets that no workspace needs."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from pyarrow.fs import FileType

from wikityper.common.files import UNFINISHED
from wikityper.store import shard
from wikityper.store.compaction import Size, compact
from wikityper.store.folder import Folder
from wikityper.store.users import User, Users

_SET = re.compile(r"[0-9a-f]{16}")


@dataclass(frozen=True)
class Outcome:
    aspect: str
    set: str
    before: Size | None = None
    after: Size | None = None
    spared: str | None = None  # why it was left as it is


@dataclass(frozen=True)
class Collection:
    """One `gc` of a store. The first of `users` is the workspace that runs it.

    `own(aspect)` gives the keys that this workspace needs, by feature set.
    """

    store: Folder
    users: Sequence[User]
    own: Callable[[str], Mapping[str, np.ndarray]]
    dry_run: bool
    check: Callable[[], None]

    def outcomes(self) -> Iterator[Outcome]:
        for aspect in filter(str.isidentifier, _folders_in(self.store)):
            folder = self.store / aspect
            names = sorted({name.removesuffix(".json") for name in folder.entries()})
            sets = [name for name in names if _SET.fullmatch(name) and _is_ours(folder, name)]
            if running := [u for u in self.users if u.doing == "run" and aspect in u.unfinished]:
                reason = f"{running[0].workspace} is running"
                yield from (Outcome(aspect, name, spared=reason) for name in sets)
            elif sets:
                own = self.own(aspect)
                yield from (self._collect(aspect, name, own) for name in sets)
                self._remove_leftovers(aspect)

    def _collect(self, aspect: str, name: str, own: Mapping[str, np.ndarray]) -> Outcome:
        folder = self.store / aspect / name
        written = [int(m["written"]) for m in map(shard.NAME.fullmatch, folder.entries()) if m]
        for user in self.users:
            if (since := user.resumable.get(aspect)) and max(written, default=0) >= since:
                return Outcome(aspect, name, spared=f"{user.workspace} has a run to finish")
        lists = dict.fromkeys(user.claims.get(aspect, {}).get(name) for user in self.users[1:])
        theirs = (Users(self.store).claimed(aspect, each) for each in lists if each)
        needs = chain([own[name]] if name in own else [], theirs)
        before, after = compact(folder, needs, self.dry_run, self.check)
        self._remove(folder, lambda file: file.startswith(UNFINISHED))
        if not self.dry_run and name not in own and not any(lists):
            self._remove(self.store / aspect, lambda file: file == f"{name}.json")
            folder.remove_if_empty()
        return Outcome(aspect, name, before, after)

    def _remove_leftovers(self, aspect: str) -> None:
        used = {name for user in self.users for name in user.claims.get(aspect, {}).values()}
        self._remove(Users(self.store).key_lists(aspect), lambda file: file not in used)
        self._remove(self.store / aspect, lambda file: file.startswith(UNFINISHED))

    def _remove(self, folder: Folder, chosen: Callable[[str], bool]) -> None:
        for name in filter(chosen, () if self.dry_run else folder.entries()):
            self.check()
            folder.remove(name)


def _folders_in(folder: Folder) -> list[str]:
    return [name for name, info in folder.entries().items() if info.type == FileType.Directory]


def _is_ours(aspect: Folder, name: str) -> bool:
    """Whether wikityper wrote this set. The user's other files in the store are never removed."""
    if name in _folders_in(aspect) and (files := (aspect / name).entries()):
        ours = {file for file in files if shard.NAME.fullmatch(file) or file.startswith(UNFINISHED)}
        return bool(ours) and not any(file.endswith(".parquet") for file in files.keys() - ours)
    description = aspect.read_json(f"{name}.json")
    return isinstance(description, dict) and {"aspect", "identity"} <= description.keys()
