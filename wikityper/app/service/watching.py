"""Keeps what is loaded from files up to date, while runs replace them."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Generic, TypeVar

from wikityper.common.files import UNFINISHED, stamp
from wikityper.common.progress import note

T = TypeVar("T")

POLL_SECONDS = 0.5
FIRST_LOAD_SECONDS = 60  # how long a request waits for a first load
RETRY_POLLS = 120  # a load may fail for want of memory or network


class UnavailableError(Exception):
    """Nothing is loaded. `str(error)` says why."""


def stamps(files: Iterable[Path]) -> list[object]:
    found: list[object] = []
    with suppress(OSError):  # a run is replacing them: the next poll will see the change
        for file in sorted(files):
            if file.is_file() and not file.name.startswith(UNFINISHED):
                found.append(stamp(file))
    return found


class Watched(Generic[T]):
    """A value that is reloaded when its files change. The old one serves until the new is ready.

    `fingerprint` gives something that changes with the files, and is empty while there are none.
    """

    def __init__(
        self,
        name: str,
        fingerprint: Callable[[], list[object]],
        load: Callable[[], T],
        retire: Callable[[T], object] = lambda value: None,
    ):
        self._name, self._fingerprint, self._load, self._retire = name, fingerprint, load, retire
        self.value: T | None = None
        self._seen: list[object] = []
        self._fault: str | None = None
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, name=name, daemon=True)

    @property
    def state(self) -> str:
        if self.value is not None:
            return "ready"
        if files := self._fingerprint():
            return "broken" if self._fault and files == self._seen else "loading"
        return "missing"

    def start(self) -> None:
        with self._changed:
            if self._thread.ident is None:
                self._thread.start()

    def get(self, timeout: float = FIRST_LOAD_SECONDS) -> T:
        """The current value. The first call starts the watch."""
        if self.value is None:
            self.start()
            with self._changed:
                self._changed.wait_for(lambda: self.state != "loading", timeout)
        if self.value is not None:
            return self.value
        reasons = {
            "missing": f"there is no {self._name} yet: `wikityper run` makes it",
            "broken": f"the {self._name} cannot be loaded: {self._fault}",
        }
        raise UnavailableError(reasons.get(self.state, f"the {self._name} is still loading"))

    def stop(self) -> None:
        self._stopped.set()
        if self.value is not None:
            self._retire(self.value)

    def _watch(self) -> None:
        for poll in count(1):
            files, retry = self._fingerprint(), self._fault and poll % RETRY_POLLS == 0
            if files and (files != self._seen or retry):
                self._reload(files)
            with self._changed:
                self._changed.notify_all()
            if self._stopped.wait(POLL_SECONDS):
                return

    def _reload(self, files: list[object]) -> None:
        try:
            value = self._load()
        except Exception as error:  # whatever is wrong with the new one, the old one must serve on
            fault = str(error) or type(error).__name__
            if self._fingerprint() == files:
                if fault != self._fault:
                    kept = "" if self.value is None else " The one before it stays in use."
                    note(f"The {self._name} cannot be loaded: {fault}.{kept}")
                self._seen, self._fault = files, fault
            return
        if self._fingerprint() != files:  # changed while loading, so it may mix two runs
            self._retire(value)
            return
        old, self.value, self._seen, self._fault = self.value, value, files, None
        if old is not None:
            self._retire(old)
            note(f"The new {self._name} is in use.")
