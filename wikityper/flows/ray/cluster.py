"""Starts or joins a Ray cluster, and checks that its nodes can take part in a run."""

import logging
import os
import secrets
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from wikityper.common.environment import temporary_environment, unless_set
from wikityper.common.errors import InputError
from wikityper.flows.session import QUIET
from wikityper.pipeline.settings.cluster import LOCAL, RaySettings

T = TypeVar("T")
CONNECT_SECONDS = 10
_NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0"}
_SET_BY_RAY = ("PYTHONBREAKPOINT", "RAY_CLIENT_MODE")
_TOKEN = secrets.token_hex()  # one for all runs, since Ray caches it for the life of the process


@contextmanager
def connected(settings: RaySettings, api_url: str, scratch: Path) -> Iterator[list[dict[str, Any]]]:
    """Gives the resources of each node."""
    if not find_spec("prefect_ray"):
        raise InputError(
            "setting 'ray.address' needs the extra 'ray': "
            "run pip install '.[ray]' in wikityper's folder"
        )
    local = settings.address == LOCAL
    variables = _NO_REPORTS | dict.fromkeys(_SET_BY_RAY)
    if local:
        # Ray runs any code sent to its ports: listen only on 127.0.0.1, and require a token.
        variables |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
        variables |= unless_set({"RAY_AUTH_TOKEN": _TOKEN})
    else:
        _check_listening(str(settings.address))
    # Workers get only these variables: Ray logs them, so they must hold no credentials.
    passed = {name: os.environ[name] for name in (*QUIET, "no_proxy") if name in os.environ}
    local_options = {
        "include_dashboard": False,
        "num_cpus": max(os.cpu_count() or 1, settings.workers),
    }
    # Ray prints its messages to stdout, which is for results.
    with temporary_environment(variables), redirect_stdout(sys.stderr):
        import ray  # it reads those variables as it is imported

        _init(settings, passed, local_options if local else {})
        try:
            if not local:
                _check_nodes(api_url, scratch)
            yield [node["Resources"] for node in _nodes()]
        except ray.exceptions.RayError as error:
            raise OSError(f"Ray failed: {str(error).strip()}") from error
        finally:
            ray.shutdown()


def on_each_node(function: Callable[[], T]) -> list[tuple[str, T]]:
    """Each node's address, and what the function gives there."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On

    nodes, task = _nodes(), ray.remote(num_cpus=0)(function)
    calls = [task.options(scheduling_strategy=On(n["NodeID"], soft=False)).remote() for n in nodes]
    return list(zip([node["NodeManagerAddress"] for node in nodes], ray.get(calls), strict=True))


def _nodes() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"] and "CPU" in node["Resources"]]


def _init(settings: RaySettings, variables: dict[str, str], options: dict[str, Any]) -> None:
    import ray

    if ray.is_initialized():
        raise InputError("this process is already connected to Ray; call ray.shutdown() first")
    try:
        ray.init(
            settings.address,
            logging_level=logging.ERROR,
            runtime_env={"env_vars": variables | _NO_REPORTS},
            **options,
        )
    except (ConnectionError, RuntimeError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Ray at {settings.address} cannot be used ({error})") from error


def _check_listening(address: str) -> None:
    """Fail at once on a wrong address, which Ray would retry for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), CONNECT_SECONDS).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(
            f"setting 'ray.address' is {address}, but nothing answers ({error})"
        ) from None


def _check_nodes(api_url: str, scratch: Path) -> None:
    api, marker = urlsplit(api_url), scratch / secrets.token_hex(8)
    marker.touch()

    def problem() -> str | None:
        """Nested, so that it is pickled by value and runs even where wikityper is missing."""
        if not (find_spec("wikityper") and find_spec("prefect_ray")):
            return "install wikityper with its ray extra there"
        if api.hostname in ("127.0.0.1", "localhost", "::1"):
            try:
                socket.create_connection((api.hostname, api.port or 80), CONNECT_SECONDS).close()
            except OSError:
                return "set PREFECT_API_URL to a Prefect server that every node reaches"
        if not marker.exists():
            return "the workspace must lie on a shared folder, at the same path on every node"
        return None

    for address, cause in on_each_node(problem):
        if cause:
            raise InputError(f"Ray's node {address} cannot take part: {cause}")
