"""Real commands in the background, and whatever they start."""

import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE_SECONDS = 600


class Started:
    def __init__(self, command, log, environment, **options):
        self._log, self._mark = log, uuid.uuid4().hex
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | {"PATH": path, "STARTED_BY_TEST": self._mark} | environment,
                cwd=log.parent,
                start_new_session=True,
                **options,
            )

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def family(self):
        """The command line of each living process that descends from this one, by id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self._mark.encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_text(errors="replace")
        return found

    def send(self, number):
        """To the process group, as a terminal does."""
        if self.process.returncode is not None and Path(f"/proc/{self.process.pid}").exists():
            return  # its group has ended, and the id is now another process's
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def until(self, condition):
        """Wait for something while the command runs, and no scheduled run of it fails."""

        def met():
            assert self.process.poll() is None and " Failed: " not in self.output, self.output
            return condition()

        return eventually(met, lambda: self.output)


@contextmanager
def started(command, log, environment=None, **options):
    running = Started(command, log, environment or {}, **options)
    try:
        yield running
    finally:
        running.send(signal.SIGKILL)
        for number in running.family():
            with suppress(ProcessLookupError):
                os.kill(number, signal.SIGKILL)
        running.process.wait()


def eventually(condition, explain=str):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.3)
    return result


def modules_loaded_by(script, *arguments):
    """What a new interpreter has imported once it has run the script."""
    script = f"import pathlib, sys; {script}; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    return set(printed.splitlines()[-1].split())
