"""The command line."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from wikityper.common.errors import InputError, did_you_mean
from wikityper.flows.failures import StageError
from wikityper.flows.stopping import stoppable

_STAGES = {
    "run": "download, ingest, fit, extract, train, predict and report",
    "ingest": "read and check the dumps and labels, and stop",
    "extract": "fill the feature store for every article, and stop",
    "train": "train the model, and stop",
}
_COMMANDS = {
    "demo": "run the whole DAG on the bundled example",
    **_STAGES,
    "predict": "type other dumps with the trained model, as JSON lines",
    "serve": "answer over HTTP, with a web page to search and correct the types",
    "export": "write the predictions as CSV, N-Triples or a SHINRA submission",
    "schedule": "run on a schedule, as a Prefect deployment",
    "status": "show the articles, features, model and disk use",
    "score": "precision, recall and F1 as SHINRA counts them",
    "ablate": "measure what each aspect adds, on the labelled pages",
    "screenshot": "save a page as the screenshot aspect sees it",
    "gc": "compact the feature store, and remove what nothing uses",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="wikityper",
        description="Give every article of a Wikipedia its fine-grained entity types.",
        epilog="Start with `wikityper demo`. Exit status 2 means a fault in the input.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        module = import_module(f"wikityper.app.commands.{'run' if name in _STAGES else name}")
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(main=module.main)
        module.add_arguments(command)
    return parser


def execute(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = build_parser()
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        options = (f"--{name.replace('_', '-')}" for name in vars(arguments))
        parser.error(f"unrecognized argument {unknown[0]}{did_you_mean(unknown[0], options)}")
    if arguments.version:
        from importlib.metadata import version

        print(f"wikityper {version('wikityper')}")
        return 0
    if arguments.command is None:
        parser.print_help()
        return 0
    try:
        arguments.main(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, StageError, OSError) as error:
        print(f"wikityper: {error}", file=sys.stderr)
        fault = error.__cause__ if isinstance(error, StageError) else error
        return 2 if isinstance(fault, InputError | PermissionError | NotADirectoryError) else 1
    return 0


def main() -> NoReturn:
    if sys.argv[1:2] == ["schedule"]:
        # A background job inherits SIGINT as ignored. Runs and `serve` set their own handlers.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    # Oversized pictures are skipped, and flaws in a picture's metadata are not the user's to mend.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    runs = {*sys.argv[1:2]} & {*_STAGES, "demo"}
    sys.exit(stoppable(execute) if runs else execute())
