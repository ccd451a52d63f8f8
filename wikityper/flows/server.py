"""Prefect's embedded server as a child process: prints its port, and stops when stdin closes.

Prefect's own ephemeral server starts late, writes to the user's terminal and outlives a killed run.
This one starts early, and leaves the database alone until a byte on stdin says that it is needed.
With --scheduler, it also turns schedules into runs.
"""

import gc
import os
import socket
import sys
import threading
from typing import Any

from filelock import FileLock

from wikityper.flows.prefect_internals import migrate_database, server_app

STOP_SECONDS = 5


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    migrating = threading.Lock()  # a database left half migrated would break the user's Prefect
    needed = threading.Event()
    server: Any = None

    def stop_with_parent() -> None:
        while os.read(sys.stdin.fileno(), 1):
            needed.set()
        with migrating:
            if server:
                server.should_exit = True
                threading.Event().wait(STOP_SECONDS)
            os._exit(0)

    threading.Thread(target=stop_with_parent, daemon=True).start()

    gc.disable()  # the imports make many objects and little garbage, so collecting only costs time
    import uvicorn
    from prefect.settings import get_current_settings

    app = server_app(scheduler="--scheduler" in sys.argv)
    gc.freeze()
    gc.enable()
    needed.wait()
    with FileLock(get_current_settings().home / "wikityper-migration.lock"), migrating:
        migrate_database()
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
    server.run([listener])
    os._exit(0)  # tearing down the imports takes a second


if __name__ == "__main__":
    main()
