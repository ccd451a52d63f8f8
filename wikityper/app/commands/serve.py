import ipaddress
import os
import re
import socket
from argparse import ArgumentParser, Namespace

from wikityper.app.arguments import add_workspace
from wikityper.common.errors import InputError
from wikityper.common.progress import note
from wikityper.pipeline.workspace import Workspace, means_base_model

TOKEN = "WIKITYPER_TOKEN"
SECONDS_TO_FINISH = 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "WORKSPACE may also be a model folder or `base`, which only type."
    add_workspace(parser)
    parser.add_argument(
        "--host", default="127.0.0.1", help=f"any but a loopback address needs ${TOKEN}"
    )
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="8000 by default; 0 takes a free one"
    )


def main(arguments: Namespace) -> None:
    root, token = arguments.workspace, os.environ.get(TOKEN, "").strip()
    if not (root.is_dir() or means_base_model(root)):
        raise InputError("no such folder; make a workspace with `wikityper run`", root)
    Workspace(root).exists()  # raises if a later version wrote the workspace
    if not re.fullmatch("[!-~]*", token):
        raise InputError(f"{TOKEN} may hold only ASCII letters, digits and punctuation")
    with _listen(arguments.host, arguments.port, bool(token)) as listener:
        import uvicorn

        from wikityper.app.service.app import create_app

        config = uvicorn.Config(
            create_app(root, token),
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=SECONDS_TO_FINISH,
        )
        host, port = listener.getsockname()[:2]
        note(f"Serving {root} at http://{f'[{host}]' if ':' in host else host}:{port}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int, has_token: bool) -> socket.socket:
    if not 0 <= port < 2**16:
        raise InputError("--port must be from 0 to 65535")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(
                f"other machines can reach {host}, so a token is needed: "
                f"export {TOKEN}=$(openssl rand -hex 16)"
            )
        listener = socket.create_server(address, family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        cause = f"cannot listen on {host}, port {port} ({error})"
        raise InputError(f"{cause}; choose another --host or --port") from error
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
