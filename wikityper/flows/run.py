"""One run of a workspace, from its options to run.json."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from uuid import UUID

from wikityper.common.environment import temporary_environment
from wikityper.common.files import write_json
from wikityper.common.progress import note
from wikityper.flows.failures import cause_of, explained
from wikityper.flows.session import Session
from wikityper.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from wikityper.flows.dag import Last


def run(
    workspace: Workspace, given: Mapping[str, Any], last: "Last" = "predict", refit: bool = False
) -> dict[str, Any]:
    """Run with the saved options and these new ones, and return what run.json then holds."""
    set_by_torch = {"TORCHINDUCTOR_CACHE_DIR": None}
    with temporary_environment(set_by_torch), workspace.writing():
        return run_locked(workspace, given, last, refit)


def run_locked(
    workspace: Workspace,
    given: Mapping[str, Any],
    last: "Last" = "predict",
    refit: bool = False,
    unattended: bool = False,
) -> dict[str, Any]:
    """`run`, for a caller that holds the workspace's lock."""
    started = time.perf_counter()
    with explained(workspace), Session() as session:
        # Imported here, so that the server starts during the seconds that they take.
        from prefect.runtime import flow_run

        from wikityper.classifier.adapter import BASE
        from wikityper.flows.artifacts import publish
        from wikityper.flows.dag import run_dag
        from wikityper.flows.recovery import retry_after_damage
        from wikityper.pipeline.job import Job, record_of
        from wikityper.pipeline.settings.options import Options
        from wikityper.pipeline.workspace.sharing import using_store

        options = Options(workspace)
        options.update(given)
        job = Job(workspace, options.config(), refit, unattended)
        job.check_inputs()
        # Find a missing model or package before the long stages. Without labels, only the base
        # model is sure to be used.
        for name in job.config.aspects if last != "ingest" else ():
            if name == BASE or last == "extract" or job.config.labels:
                extractor = job.extractor(name)
                extractor.identity()
                extractor.check_installed(has_triples=bool(job.config.triples))
        dag_runs = []

        def ingested() -> None:
            options.save()
            dag_runs.append(flow_run.id)

        with session.connected():
            with options.kept_unless_refused(), using_store(job):
                stages = retry_after_damage(job, lambda: run_dag(job, last, ingested))
            record = record_of(stages, time.perf_counter() - started)
            write_json(workspace.last_run, record)
            with _warn_on_failure("Prefect's artifacts"):
                publish(workspace, record, UUID(flow_run.id or dag_runs[-1]))
        with _warn_on_failure(str(workspace.report)):
            from wikityper.report import write_report

            write_report(job, record)
    return record


@contextmanager
def _warn_on_failure(what: str) -> Iterator[None]:
    """For outputs that are not worth failing a finished run for."""
    try:
        yield
    except Exception as error:
        note(f"The run is saved, but {what} could not be updated: {cause_of(error)}")
