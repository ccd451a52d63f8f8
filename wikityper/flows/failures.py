"""Turns whatever goes wrong in a run into one line that names the stage."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

from wikityper.common.errors import InputError
from wikityper.pipeline.workspace import Workspace

_STAGE = "wikityper_stage"
_STAGES = ("download", "ingest", "fit", "extract", "train", "predict")
_MODULES = {f"wikityper.pipeline.stages.{stage}": stage for stage in _STAGES}


class StageError(RuntimeError):
    """A run failed through no fault of its input. `__cause__` is what was raised."""


def stage_of(stack: Iterable[tuple[FrameType, int]]) -> str | None:
    """The stage that a stack, outermost frame first, is in, as run.json names it."""
    for frame, _ in stack:
        if stage := _MODULES.get(frame.f_globals.get("__name__", "")):
            aspect = frame.f_locals.get("name") if stage in ("fit", "extract") else None
            return f"{stage}:{aspect}" if aspect else stage
    return None


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}"


@contextmanager
def located() -> Iterator[None]:
    """Write its stage on an error. Unlike a traceback, that reaches another process with it."""
    try:
        yield
    except BaseException as error:
        vars(error).setdefault(_STAGE, stage_of(traceback.walk_tb(error.__traceback__)))
        raise


@contextmanager
def explained(workspace: Workspace) -> Iterator[None]:
    try:
        with located():
            yield
    except InputError:
        raise
    except BaseException as error:
        stage = vars(error)[_STAGE]
        # From a stage, even a library's exit or panic is a failure; elsewhere it is an interrupt.
        if not stage and not isinstance(error, Exception):
            raise
        raise StageError(
            f"{stage or 'the run'} failed: {cause_of(error)}\n"
            f"What is saved in {workspace.root} is whole, and the next run carries on from it."
        ) from error
