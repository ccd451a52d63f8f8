"""The run as a Prefect DAG: ingest, a branch for each aspect, train, the cascade, predict."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Literal

from prefect import flow
from prefect.settings import get_current_settings

from wikityper.extractors.registry import extractor_type
from wikityper.flows.ray import cluster
from wikityper.flows.tasks import Future, Tasks
from wikityper.pipeline.adapter.mapping import aspects_in_use
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.stages.cascade import cascade
from wikityper.pipeline.stages.download import download, needs_download
from wikityper.pipeline.stages.extract import Scope
from wikityper.pipeline.stages.ingest import ingest
from wikityper.pipeline.stages.predict import predict
from wikityper.pipeline.stages.train import train
from wikityper.pipeline.workspace import Workspace

Last = Literal["ingest", "extract", "train", "predict"]

# Not a parameter or a closure: Prefect sends those to its server and to Ray's workers.
_body: ContextVar[Callable[[], list[Stage]]] = ContextVar("body")


def run_dag(job: Job, last: Last, ingested: Callable[[], None]) -> list[Stage]:
    """Run up to the stage `last`. `ingested` is called once the user's files have proved sound."""
    with _tasks_of(job) as tasks:
        dag = flow(
            name="wikityper",
            # A string would be taken for a template, and a folder's name may hold braces.
            flow_run_name=lambda: f"{job.workspace.root.resolve().name}: {last}",
            task_runner=tasks.runner(),
            persist_result=False,
        )(_wikityper)
        token = _body.set(partial(_submit_all, tasks, last, ingested))
        try:
            return dag()
        finally:
            _body.reset(token)


def _wikityper() -> list[Stage]:
    return _body.get()()


@contextmanager
def _tasks_of(job: Job) -> Iterator[Tasks]:
    if not job.config.ray.address:
        yield Tasks(job)
        return
    job = replace(job, workspace=Workspace(job.workspace.root.absolute()))
    api_url = str(get_current_settings().api.url)
    with cluster.connected(job.config.ray, api_url, job.workspace.scratch) as nodes:
        from wikityper.flows.ray.tasks import RayTasks

        yield RayTasks(job, nodes)


def _submit_all(tasks: Tasks, last: Last, ingested: Callable[[], None]) -> list[Stage]:
    job, trains = tasks.job, last in ("train", "predict")
    downloads = [tasks.submit("download", [], download)] if needs_download(job) else []
    for each in downloads:
        each.result()
    corpus = tasks.submit("ingest", downloads, ingest, trains)
    corpus.result()
    ingested()
    if last == "ingest":
        return tasks.results()
    asked = [name for name in job.config.extractors if name in job.config.aspects]
    names = aspects_in_use(job) if trains else asked
    cascades = trains and job.config.cascade.enabled
    deferred = [name for name in names if cascades and extractor_type(name).costly]
    joint = [name for name in names if job.extractor(name).joint]
    branches: list[Future] = []
    for name in sorted(names, key=joint.__contains__):
        fitted = tasks.fit(name, [corpus, *(branches if name in joint else [])])
        scope: Scope = "training" if name in deferred else "all"
        branches.append(tasks.extract(f"extract:{name}", [fitted], name, scope))
    if trains:
        step = tasks.submit("train", branches, train)
    if last == "predict":
        for name in deferred:
            step = tasks.submit(f"cascade:{name}", [step], cascade, name)
            step = tasks.extract(f"extract:{name}:undecided", [step], name, "undecided")
        tasks.submit("predict", [tasks.submit("cascade", [step], cascade)], predict)
    return tasks.results()
