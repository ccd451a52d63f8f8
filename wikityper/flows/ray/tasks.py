"""The DAG's tasks on Ray: each asks for its resources, and workers share an extraction."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import ray
import torch
from prefect_ray.context import remote_options

from wikityper.extractors.registry import extractor_type
from wikityper.extractors.runtime import Runtime
from wikityper.flows.prefect_internals import ray_task_runner
from wikityper.flows.ray.cluster import on_each_node
from wikityper.flows.tasks import Future, Tasks
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.settings.cluster import Share
from wikityper.pipeline.stages.extract import Scope, commit, fill, plan
from wikityper.pipeline.stages.fit import fit


def _use_assigned_cpus() -> None:
    """A worker is reused for tasks of other sizes, and torch would keep the first one's threads."""
    torch.set_num_threads(int(ray.get_runtime_context().get_assigned_resources()["CPU"]))


class RayTasks(Tasks):
    def __init__(self, job: Job, nodes: Sequence[dict[str, Any]]):
        super().__init__(job)
        self._nodes = nodes
        self._gpus = bool(self._share(True).gpus)
        # int8 is part of a feature set's name, so every task must come to the same choice.
        self._no_int8 = job.config.precision == "auto" and (self._gpus or _cpus_differ(nodes))

    def runner(self) -> Any:
        return ray_task_runner(_use_assigned_cpus)

    def submit(
        self, name: str, after: Sequence[Future], work: Callable[..., Stage], *arguments: Any
    ) -> Future:
        return self._remote(name, after, self._share(False), work, *arguments)

    def fit(self, aspect: str, after: Sequence[Future]) -> Future:
        share = self._share(self.job.extractor(aspect).supervised)
        whole = replace(share, gpus=math.ceil(share.gpus))  # training fills a GPU's memory
        return self._remote(f"fit:{aspect}", after, whole, fit, aspect)

    def extract(self, name: str, after: Sequence[Future], aspect: str, scope: Scope) -> Future:
        kind = extractor_type(aspect)
        share = self._share(kind.costly or kind.wants_gpu)
        planned = self.submit(f"{name}:plan", after, plan, aspect, scope)
        parts = [
            self._remote(f"{name}:{n + 1}", [planned], share, fill, aspect, n, share.workers)
            for n in range(share.workers)
        ]
        return self.submit(name, parts, commit, aspect)

    def _share(self, gpu: bool) -> Share:
        config = self.job.config
        return Share.of(self._nodes, config.ray.workers, gpu and config.device != "cpu")

    def _remote(
        self, name: str, after: Sequence[Future], share: Share, work: Any, *arguments: Any
    ) -> Future:
        changes = {"device": "auto" if share.gpus else "cpu"} if self._gpus else {}
        if self._no_int8 and not share.gpus:
            changes["precision"] = "fp32"
        job = replace(self.job, config=self.job.config.model_copy(update=changes))
        with remote_options(num_cpus=share.cpus, num_gpus=share.gpus):
            # With `wait_for`, a task would wait on a worker, holding the GPU that its inputs need.
            return self._start(name, work, job, *arguments, after=list(after))


def _cpus_differ(nodes: Sequence[object]) -> bool:
    return len(nodes) > 1 and len({int8 for _, int8 in on_each_node(_chooses_int8)}) > 1


def _chooses_int8() -> bool:
    return Runtime.choose("cpu").int8
