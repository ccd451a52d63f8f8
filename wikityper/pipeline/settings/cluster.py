"""The settings of a run on several machines, and how its work is cut to fit them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field, NonNegativeInt

from wikityper.common.errors import InputError
from wikityper.common.settings import Settings

LOCAL = "local"
MAX_WORKERS = 1024


class RaySettings(Settings):
    address: str | None = Field(None, pattern=rf"^({LOCAL}|[\w.-]+:\d{{1,5}})$")
    workers: NonNegativeInt = Field(0, le=MAX_WORKERS)  # 0 is one for each GPU, or else each node


@dataclass(frozen=True)
class Share:
    """How many workers share an extraction, and what each asks Ray for."""

    workers: int
    cpus: int
    gpus: float

    @classmethod
    def of(cls, nodes: Sequence[Mapping[str, float]], workers: int, gpu: bool) -> "Share":
        """From each node's resources. Every node that has what is needed can take a worker."""
        usable = [node for node in nodes if node.get("CPU", 0) >= 1]
        if not usable:
            raise InputError("the Ray cluster has no node with a CPU to work on")
        if gpu and (with_gpus := [node for node in usable if node.get("GPU", 0) >= 1]):
            gpus = int(sum(node["GPU"] for node in with_gpus))
            workers = workers or gpus
            each = math.ceil(workers / gpus)
            cpus = min(node["CPU"] // (node["GPU"] * each) for node in with_gpus)
            return cls(workers, max(1, int(cpus)), math.floor(1000 / each) / 1000)
        workers = workers or len(usable)
        cpus = min(node["CPU"] for node in usable) // math.ceil(workers / len(usable))
        return cls(workers, max(1, int(cpus)), 0)
