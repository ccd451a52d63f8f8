"""The workspaces that use a shared store: the rows that each needs, and whether it is running.

S3 has no locks. A run and a `gc` each announce themselves first and look for the other second, so
at least one sees the other: the run then waits, or `gc` leaves the run's aspects alone.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec
import numpy as np

from wikityper.common.errors import InputError
from wikityper.common.hashing import digest
from wikityper.store.folder import Folder

HEARTBEAT_SECONDS = 15.0
SILENCE_SECONDS = 300.0  # after which a user counts as killed
RESUME_SECONDS = 14 * 24 * 3600  # how long the work of a stopped run is kept for it


class User(msgspec.Struct, frozen=True):
    workspace: str
    host: str
    started: float  # when its last run started
    unfinished: dict[str, int]  # aspects that a run has yet to commit, and since when (ns)
    claims: dict[str, dict[str, str]] = {}  # for each aspect and set, the name of a list of keys
    doing: Literal["run", "gc"] | None = None

    @property
    def resumable(self) -> dict[str, int]:
        return self.unfinished if time.time() - self.started < RESUME_SECONDS else {}


class Users:
    def __init__(self, store: Folder):
        self._folder = store / ".users"

    def all(self, now: float) -> dict[str, User]:
        """The users by id. `now` is by the store's clock; one with no recent heartbeat is idle."""
        users = {}
        # Some file systems leave out of a listing a file that is being replaced.
        for name, info in (self._folder.entries() | self._folder.entries()).items():
            if name.endswith(".json") and (saved := self._folder.read_json(name)):
                try:
                    user = msgspec.convert(saved, User)
                except msgspec.ValidationError as error:
                    cause = f"the file is damaged ({error})"
                    raise InputError(cause, f"{self._folder}/{name}") from error
                silent = now - info.mtime_ns / 1e9 > SILENCE_SECONDS
                users[name.removesuffix(".json")] = (
                    msgspec.structs.replace(user, doing=None) if silent else user
                )
        return users

    def save(self, name: str, user: User) -> None:
        self._folder.write_json(f"{name}.json", msgspec.to_builtins(user))

    def forget(self, name: str) -> None:
        self._folder.remove(f"{name}.json")

    def saved_at(self, name: str) -> float:
        """By the store's clock, which need not agree with this machine's."""
        return self._folder.system.get_file_info(f"{self._folder.path}/{name}.json").mtime_ns / 1e9

    def key_lists(self, aspect: str) -> Folder:
        """The folder of key lists. Each is named by its hash, so only changed ones are uploaded."""
        return self._folder / "keys" / aspect

    def claim(self, aspect: str, sets: Mapping[str, np.ndarray]) -> dict[str, str]:
        folder = self.key_lists(aspect)
        there, names = folder.entries(), {}
        for feature_set, keys in sets.items():
            content = keys.astype("<u8").tobytes()
            name = names[feature_set] = digest(content)
            if name not in there or folder.read(name).to_pybytes() != content:
                folder.write(name, content)
        return names

    def claimed(self, aspect: str, name: str) -> np.ndarray:
        content = b""
        with suppress(FileNotFoundError):
            content = self.key_lists(aspect).read(name).to_pybytes()
        if digest(content) != name:
            cause = "the list of keys is missing or damaged; run its workspace again, or forget it"
            raise InputError(cause, f"{self.key_lists(aspect)}/{name}")
        return np.frombuffer(content, "<u8")


class Presence:
    """A heartbeat: saves the user's file regularly, so that others can tell that it is alive."""

    def __init__(self, users: Users, name: str, user: User):
        self._users, self.name, self.user = users, name, user
        self._last_beat = time.time()
        self._lapsed = False

    @contextmanager
    def kept(self) -> Iterator[None]:
        self.announce()
        done = threading.Event()

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                with suppress(OSError):  # the work itself reports a store that stays out of reach
                    self.announce()

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def announce(self) -> None:
        started = time.time()
        self._users.save(self.name, self.user)
        self._lapsed, self._last_beat = self._overdue(), started

    def others(self) -> dict[str, User]:
        users = self._users.all(self._users.saved_at(self.name))
        return {name: user for name, user in users.items() if name != self.name}

    def check(self) -> None:
        """Raise if others may have taken this user for dead, as after a suspension."""
        if self._overdue():
            raise OSError("the store was out of reach for too long to go on safely; try again")

    def _overdue(self) -> bool:
        return self._lapsed or time.time() - self._last_beat > SILENCE_SECONDS / 2
