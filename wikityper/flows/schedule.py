"""A workspace's Prefect deployment: served by this process, or left to a work pool."""

import asyncio
import shlex
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import DeploymentApplyError, RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists, PrefectHTTPStatusError
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from wikityper.common.environment import temporary_environment
from wikityper.common.errors import InputError
from wikityper.common.progress import note
from wikityper.flows.artifacts import name_in_prefect
from wikityper.flows.prefect_internals import next_cron_time
from wikityper.flows.scheduled import scheduled_run
from wikityper.flows.session import QUIET, Session
from wikityper.pipeline.job import Job
from wikityper.pipeline.settings.options import Options
from wikityper.pipeline.stages.labelling import Labeller
from wikityper.pipeline.workspace import Workspace

RECONNECT_SECONDS = 30


def next_time(cron: str, timezone: str) -> datetime:
    """When the schedule next fires."""
    try:
        ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise InputError(f"{timezone!r} is not a time zone such as Europe/Berlin") from None
    try:
        return next_cron_time(cron, timezone)
    except ValueError:
        raise InputError(
            f"--cron {cron!r} names no time. It takes minute, hour, day, month and weekday: "
            "'0 3 * * 1' is Mondays at three"
        ) from None


def save_options(workspace: Workspace, given: Mapping[str, Any], runs_here: bool) -> None:
    """Save the options, after the checks that would otherwise fail the first scheduled run."""
    exists, options = workspace.exists(), Options(workspace)
    options.update(given)
    config = options.config()
    job = Job(workspace, config)
    if not runs_here:  # the worker's GPU need not be in this machine
        job = replace(job, config=config.model_copy(update={"device": "cpu"}))
    job.check_inputs()
    for aspect in config.aspects if runs_here and config.labels else ():
        job.extractor(aspect).check_installed(has_triples=bool(config.triples))
    if not (config.dump or config.wiki or job.corpus()):
        raise InputError("there are no articles to work on: give a dump with --dump")
    Labeller(job, trains=True).check_files()
    with suppress(InputError):
        if exists and Options(workspace).config() == config:
            return  # so that a restart need not wait for a run to end
    if not exists:
        workspace.create()
    with workspace.writing():
        options.save()


def register(
    workspace: Workspace, cron: str, timezone: str, pool: WorkPoolCreate | None, now: bool
) -> RunnerDeployment:
    """Create or update the deployment. `now` adds a run that is due at once."""
    deployment = RunnerDeployment.from_flow(
        scheduled_run,
        name_in_prefect(workspace),
        schedules=[CronSchedule(cron=cron, timezone=timezone)],
        paused=False,
        parameters={"workspace": str(workspace.root.resolve())},
        work_pool_name=pool.name if pool else None,
        job_variables={"env": QUIET} if pool else None,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    try:
        with get_client(sync_client=True) as client:
            if pool:
                with suppress(ObjectAlreadyExists):
                    client.create_work_pool(pool)
            deployment_id: Any = deployment.apply()
            if now:
                client.create_flow_run_from_deployment(deployment_id)
    except (DeploymentApplyError, PrefectHTTPStatusError) as error:
        raise InputError(f"Prefect's server refuses the deployment: {error}") from error
    return deployment


def process_pool(name: str) -> WorkPoolCreate:
    """The work pool to create if the server has none of this name."""
    template = ProcessWorker.get_default_base_job_template()
    try:
        return WorkPoolCreate(name=name, type=ProcessWorker.type, base_job_template=template)
    except ValueError:
        raise InputError(f"{name!r} cannot be a work pool's name") from None


def worker_command(pool: str) -> str:
    return f"prefect worker start --pool {shlex.quote(pool)} --limit 1"


def serve(deployment: RunnerDeployment, session: Session) -> None:
    """Start each run in a process of its own, one at a time, until stopped."""

    async def poll() -> None:
        runner = Runner(limit=1, pause_on_shutdown=False)
        await runner.aadd_deployment(deployment)
        await runner.start()

    while True:
        try:
            # A run must not import modules from the current folder.
            with temporary_environment({"PYTHONSAFEPATH": "1"}):
                return asyncio.run(poll())
        except Exception as error:
            if session.embedded:
                raise OSError("Prefect's server has stopped answering; start again") from error
            note(f"Lost touch with Prefect's server; trying again in {RECONNECT_SECONDS} s.")
            time.sleep(RECONNECT_SECONDS)
