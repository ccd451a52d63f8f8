"""Connects to the user's Prefect server, or else starts one for the run."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from wikityper.common.environment import temporary_environment, unless_set
from wikityper.common.errors import InputError
from wikityper.flows.prefect_internals import flush_events_and_logs

# Prefect reads these as it is imported. Its console log is off, or errors would show twice.
QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}
START_SECONDS = 300


class Session:
    """Entering starts the embedded server if one is needed, so that it boots behind other work."""

    def __init__(self, scheduler: bool = False):
        self._server_arguments = ["--scheduler"] if scheduler else []

    @property
    def embedded(self) -> bool:
        return not self._url

    def __enter__(self) -> "Session":
        self._settings: dict[Any, str] = {}
        with ExitStack() as stack:
            stack.enter_context(temporary_environment(unless_set(QUIET)))
            self._stack = stack.enter_context(ExitStack())
            # Only Prefect can say whether a profile names a server, and it is slow to import.
            # So start one meanwhile, and stop it again if it is not needed.
            likely_needed = "prefect" not in sys.modules and not os.environ.get("PREFECT_API_URL")
            server = self._start_server() if likely_needed else None
            from prefect.settings import get_current_settings

            self._url = get_current_settings().api.url
            if self._url:
                self._stack.close()
            else:
                self._use(server or self._start_server())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def _start_server(self) -> "subprocess.Popen[bytes]":
        self._password = f"wikityper:{secrets.token_urlsafe()}"  # other users can reach 127.0.0.1
        self._log = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        environment = os.environ | {
            "PREFECT_SERVER_API_AUTH_STRING": self._password,
            "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_UI_ENABLED": "false",
        }
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "wikityper.flows.server", *self._server_arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
            start_new_session=True,  # Ctrl-C is for this process, which still has states to report
        )
        return self._stack.enter_context(server)  # leaving closes its stdin, and waits

    def _use(self, server: "subprocess.Popen[bytes]") -> None:
        assert server.stdin and server.stdout
        with suppress(BrokenPipeError):  # if the server has died, `connected` reports why
            server.stdin.write(b"!")  # tells it to open the database and serve
        self._settings = {
            "api.url": f"http://127.0.0.1:{int(server.stdout.readline())}/api",
            "api.auth_string": self._password,
        }
        hosts = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")).split(",")
        no_proxy = ",".join(dict.fromkeys(filter(None, [*hosts, "127.0.0.1"])))
        self._stack.enter_context(temporary_environment({"no_proxy": no_proxy}))

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Flows called in the block report to the server."""
        from prefect import get_client
        from prefect.settings import temporary_settings

        with temporary_settings(self._settings):
            http_options = {"timeout": START_SECONDS} if self._settings else None
            with get_client(sync_client=True, httpx_settings=http_options) as client:
                self._check(client.api_healthcheck())
            try:
                yield
            finally:
                flush_events_and_logs()

    def _check(self, error: Exception | None) -> None:
        if error and self._url:
            raise InputError(f"PREFECT_API_URL is {self._url}, but no server answers ({error})")
        if error:
            self._log.seek(0)
            log_tail = self._log.read().decode(errors="replace").strip().splitlines()[-3:]
            raise OSError("\n".join([f"Prefect's server did not start ({error})", *log_tail]))
