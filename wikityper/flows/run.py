"""One run of a workspace, from its options to run.json."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from wikityper.common.errors import InputError
from wikityper.common.files import write_json
from wikityper.flows.session import Session
from wikityper.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from wikityper.flows.dag import Last


def run(
    workspace: Workspace, given: Mapping[str, Any], last: "Last" = "predict", refit: bool = False
) -> dict[str, Any]:
    """Run with the saved options and these new ones, and return what run.json then holds."""
    started = time.perf_counter()
    with workspace.writing(), Session() as session:
        # These take seconds to import, in which the server starts.
        from wikityper.flows.dag import run_dag
        from wikityper.pipeline.job import Job
        from wikityper.pipeline.options import Options

        options = Options(workspace)
        options.update(given)
        job = Job(workspace, options.config(), refit)
        job.check_inputs()
        if last in ("train", "predict") and not job.config.labels:
            raise InputError("there are no labels to train on: give some with --labels")
        for name in job.config.extractors if last != "ingest" else ():
            job.extractor(name).identity()
        with session.connected(), options.kept_unless_refused():
            stages = run_dag(job, last, options.save)

        scores = {stage.name: stage.scores for stage in stages}
        record = {
            "stages": [
                {
                    key: value
                    for key, value in asdict(stage).items()
                    if value is not None and key != "scores"
                }
                for stage in stages
                if stage.computed or stage.reused
            ],
            "validation": scores.get("train"),
            "test": scores.get("predict"),
            "seconds": round(time.perf_counter() - started, 3),
        }
        write_json(workspace.last_run, record)
    return record
