"""The pipeline's stages as Prefect tasks, on this process's threads."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, wait
from prefect.task_runners import ThreadPoolTaskRunner

from wikityper.common.errors import InputError
from wikityper.flows.failures import in_stage
from wikityper.pipeline.job import Job, Stage, combined
from wikityper.pipeline.stages.extract import Scope, extract
from wikityper.pipeline.stages.fit import fit

Future = PrefectFuture[Stage]
RETRY_DELAYS = [1.0, 5.0]


def _worth_retrying(task: object, run: object, state: Any) -> bool:
    return not isinstance(state.result(raise_on_failure=False), InputError)


# The feature store is the cache: it works by article, where Prefect's would work by task.
@task(
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=RETRY_DELAYS,
    retry_condition_fn=_worth_retrying,
)
def stage(name: str, work: Callable[..., Stage], *arguments: Any, after: object = None) -> Stage:
    """`after` is there only to be waited for."""
    started = time.perf_counter()
    with in_stage(name):
        result = work(*arguments)
    result.seconds = time.perf_counter() - started
    return result


class Tasks:
    """Submits the tasks of one run. Each `work` is called with the job and then its arguments."""

    def __init__(self, job: Job):
        self.job = job
        self._futures: list[Future] = []

    def runner(self) -> Any:
        return ThreadPoolTaskRunner(self.job.config.branches or max(1, (os.cpu_count() or 1) // 2))

    def submit(
        self, name: str, after: Sequence[Future], work: Callable[..., Stage], *arguments: Any
    ) -> Future:
        return self._start(name, work, self.job, *arguments, wait_for=list(after))

    def fit(self, aspect: str, after: Sequence[Future]) -> Future:
        return self.submit(f"fit:{aspect}", after, fit, aspect)

    def extract(self, name: str, after: Sequence[Future], aspect: str, scope: Scope) -> Future:
        return self.submit(name, after, extract, aspect, scope)

    def results(self) -> list[Stage]:
        wait(self._futures)  # one branch's failure does not cut the others short
        return combined([future.result() for future in self._futures])

    def _start(self, name: str, *arguments: Any, **options: Any) -> Future:
        named: Any = stage.with_options(name=name)
        self._futures.append(named.submit(name, *arguments, **options))
        return self._futures[-1]
