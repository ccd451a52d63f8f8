"""The command line. Each command imports what it needs, so that the light ones start at once."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from wikityper.common.errors import InputError

_STAGES = {
    "run": "ingest, fit, extract, train and predict",
    "ingest": "read and check the dumps and labels, and stop",
    "extract": "fill the feature store for every article, and stop",
    "train": "train the model, and stop",
}
_FILES = {
    "dump": "MediaWiki XML dump, CirrusSearch dump or Kiwix ZIM",
    "labels": "training labels: SHINRA's JSON lines, or a table",
    "test-labels": "labels that are only ever scored",
    "pictures": "the pictures that articles name",
    "triples": "head, relation, tail rows",
    "ids": "tables that tie pages to Wikidata and to each other",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="wikityper",
        description="Give every article of a Wikipedia its fine-grained entity types.",
        epilog="Start with `wikityper demo`. Exit status 2 means a fault in the input.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, workspace: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if workspace:
            added.add_argument("workspace", type=Path, metavar="WORKSPACE")
        return added

    demo = command("demo", "run the whole DAG on the bundled example", workspace=False)
    demo.add_argument(
        "workspace", type=Path, nargs="?", default="wikityper-demo", metavar="WORKSPACE"
    )
    _add_settings(demo)
    for name, summary in _STAGES.items():
        _add_run_options(command(name, summary))

    predict = command("predict", "type other dumps with the trained model, as JSON lines")
    predict.add_argument("files", type=Path, nargs="+", metavar="FILE")
    _add_reading_options(predict)
    predict.add_argument("--pictures", action="append", metavar="PATH", help=_FILES["pictures"])

    score = command("score", "precision, recall and F1 as SHINRA counts them", workspace=False)
    score.add_argument("gold", type=Path, metavar="GOLD")
    score.add_argument("predictions", type=Path, metavar="PREDICTIONS")
    status = command("status", "show the articles, features, model and disk use")
    ablate = command("ablate", "measure what each aspect adds, on the labelled pages")
    for reporter in (score, status, ablate):
        reporter.add_argument("--json", action="store_true", help="print JSON")

    screenshot = command("screenshot", "save a page as the screenshot aspect sees it")
    screenshot.add_argument("title", metavar="TITLE")
    screenshot.add_argument("output", type=Path, metavar="FILE.png")
    screenshot.add_argument("--wiki", metavar="NAME", help="where several wikis have the title")
    return parser


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Options are saved in WORKSPACE/wikityper.toml. One given again replaces its saved value, "
        "and an empty one ('') unsets it."
    )
    files = parser.add_argument_group("inputs (each takes a file or a folder, and is repeatable)")
    for name, summary in _FILES.items():
        files.add_argument(f"--{name}", action="extend", nargs="+", metavar="PATH", help=summary)
    _add_reading_options(parser)
    parser.add_argument("--taxonomy", metavar="NAME|FILE", help="ene (default), or id, parent rows")
    parser.add_argument("--recipe", metavar="NAME", help="fast (default), best, ousia or uomfj")
    _add_settings(parser)
    parser.add_argument("--refit", action="store_true", help="fit everything anew (not saved)")


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--wiki", metavar="NAME", help="the name to file the dump under")
    parser.add_argument("--limit", metavar="N", help="read the first N articles of each wiki")
    parser.add_argument(
        "--allow-partial",
        action=argparse.BooleanOptionalAction,
        help="read what there is of an incomplete dump",
    )


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--aspects", metavar="A,B", help="use these in place of the recipe's")
    parser.add_argument(
        "--set",
        action="append",
        type=_assignment,
        default=[],
        metavar="KEY=VALUE",
        help="any setting, such as text.max_tokens=256",
    )


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    return key.strip(), value.strip()


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    names = (*_FILES, "wiki", "limit", "allow-partial", "taxonomy", "recipe", "aspects")
    values = {name: getattr(arguments, name.replace("-", "_"), None) for name in names}
    given = {name: value for name, value in values.items() if value is not None}
    return given | dict(getattr(arguments, "set", []))


def execute(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(f"wikityper {version('wikityper')}")
        return 0
    if arguments.command is None:
        parser.print_help()
        return 0
    from wikityper.app import commands

    name = "run" if arguments.command in _STAGES else arguments.command
    try:
        getattr(commands, name)(arguments, given_options(arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        print(f"wikityper: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError | PermissionError | NotADirectoryError) else 1
    return 0


def _stop(number: int, frame: object) -> NoReturn:
    # Threads cannot be interrupted, every write is atomic, and child processes end with this one.
    os.write(2, b"\nwikityper: stopped; run it again to carry on from what is saved\n")
    os._exit(128 + number)


def main() -> NoReturn:
    if {*sys.argv[1:2]} & {*_STAGES, "demo"}:
        signal.signal(signal.SIGINT, _stop)
    sys.exit(execute())
