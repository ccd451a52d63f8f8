"""Faults that the user can mend."""

import difflib
from collections.abc import Iterable
from pathlib import Path


class InputError(Exception):
    """A fault in the user's files or settings. The command prints it and exits with status 2."""

    def __init__(self, cause: str, file: Path | str | None = None, place: str | None = None):
        super().__init__(cause, file, place)
        self.cause, self.file, self.place = cause, file, place

    def __str__(self) -> str:
        where = ", ".join(str(part) for part in (self.file, self.place) if part)
        return f"{where}: {self.cause}" if where else self.cause


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message, or nothing when no choice is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""
