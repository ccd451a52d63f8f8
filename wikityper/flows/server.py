"""Prefect's embedded server as a child process: prints its port, and stops when stdin closes.

Prefect would start the same application itself, but only once asked for a client, on the user's
terminal, and to outlive a killed run.
"""

import os
import signal
import socket
import sys
import threading

STOP_SECONDS = 5


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True
        threading.Event().wait(STOP_SECONDS)
        os._exit(0)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])
    os._exit(0)  # tearing down the imports takes a second


if __name__ == "__main__":
    main()
