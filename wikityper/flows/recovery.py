"""Runs the DAG again when it meets a damaged shard."""

import shutil
from collections.abc import Callable

from wikityper.common.errors import InputError
from wikityper.common.progress import note, progress
from wikityper.pipeline.branch import ROWS_PER_FETCH, Branch
from wikityper.pipeline.job import Job, Stage
from wikityper.store.shard import DamagedShardError

RETRIES = 2


def retry_after_damage(job: Job, dag: Callable[[], list[Stage]]) -> list[Stage]:
    """Reading a damaged shard deletes it, so the next pass computes the rows that it held."""
    for _ in range(RETRIES):
        try:
            return dag()
        except DamagedShardError:
            note("A shard of the feature store was damaged, so its rows are computed again.")
        for name in job.config.extractors:
            _read_all(job, name)
        shutil.rmtree(job.workspace.scratch)
        job.workspace.scratch.mkdir()
    return dag()


def _read_all(job: Job, name: str) -> None:
    """Find every damaged shard now: otherwise each one would cost another pass."""
    try:
        branch = Branch.load(job.workspace, name)
    except InputError:  # not extracted yet
        return
    keys, stored = branch.all_keys(job.workspace), branch.stored(job.store())
    with progress(f"check:{name}", len(keys)) as bar:
        for start in range(0, len(keys), ROWS_PER_FETCH):
            part = keys[start : start + ROWS_PER_FETCH]
            while len(held := part[stored.holds(part)]):
                try:
                    stored.features(held)
                    break
                except DamagedShardError as error:
                    note(str(error))
                    stored = branch.stored(job.store())
                    if stored.holds(held).all():  # it could not be removed
                        break
            bar.update(len(part))
