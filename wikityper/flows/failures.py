"""Turns whatever goes wrong in a run into one line that names the stage."""

from collections.abc import Iterator
from contextlib import contextmanager

from wikityper.common.errors import InputError
from wikityper.pipeline.workspace import Workspace

_STAGE = "wikityper_stage"


class StageError(RuntimeError):
    """A run failed through no fault of its input. `__cause__` is what was raised."""


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}"


@contextmanager
def in_stage(name: str) -> Iterator[None]:
    """Put the stage's name on any error, as an attribute, which survives the trip from Ray."""
    try:
        yield
    except BaseException as error:
        setattr(error, _STAGE, name)
        raise


@contextmanager
def explained(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except BaseException as error:
        stage = getattr(error, _STAGE, None)
        # From a stage, even a library's exit or panic is a failure; elsewhere it is an interrupt.
        if not stage and not isinstance(error, Exception):
            raise
        raise StageError(
            f"{stage or 'the run'} failed: {cause_of(error)}\n"
            f"What is saved in {workspace.root} is whole, and the next run carries on from it."
        ) from error
