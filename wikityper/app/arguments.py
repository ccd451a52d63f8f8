"""Arguments that several commands take."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wikityper.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from wikityper.pipeline.job import Job

FILES = {
    "dump": "MediaWiki XML, CirrusSearch, Enterprise HTML, Kiwix ZIM, or your own documents",
    "labels": "training labels: SHINRA's JSON lines, or a table",
    "test-labels": "labels that are only ever scored",
    "pictures": "the pictures that articles name",
    "triples": "head, relation, tail rows, or a Wikidata dump",
    "ids": "tables that tie pages to Wikidata and to each other",
}


def add_workspace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workspace", type=Path, metavar="WORKSPACE")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Options are saved in WORKSPACE/wikityper.toml. One given again replaces its saved value, "
        "and an empty one ('') unsets it."
    )
    files = parser.add_argument_group("inputs (each takes a file or a folder, and is repeatable)")
    for name, summary in FILES.items():
        files.add_argument(f"--{name}", action="extend", nargs="+", metavar="PATH", help=summary)
    add_reading_options(parser, "the wiki to download, or the name to file a --dump under")
    parser.add_argument("--taxonomy", metavar="NAME|FILE", help="ene (default), or id, parent rows")
    parser.add_argument("--recipe", metavar="NAME", help="fast (default), best, ousia or uomfj")
    add_aspects(parser)
    add_settings(parser)


def add_reading_options(parser: argparse.ArgumentParser, wiki_help: str) -> None:
    parser.add_argument("--wiki", metavar="NAME", help=wiki_help)
    parser.add_argument("--limit", metavar="N", help="read the first N articles of each wiki")
    parser.add_argument(
        "--allow-partial",
        action=argparse.BooleanOptionalAction,
        help="read what there is of an incomplete dump",
    )


def add_aspects(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--aspects", metavar="A,B", help="use these in place of the recipe's")


def add_settings(parser: argparse.ArgumentParser) -> None:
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
    names = (*FILES, "wiki", "limit", "allow-partial", "taxonomy", "recipe", "aspects")
    values = {name: getattr(arguments, name.replace("-", "_"), None) for name in names}
    given = {name: value for name, value in values.items() if value is not None}
    return given | dict(getattr(arguments, "set", []))


def job_of(arguments: argparse.Namespace, given: dict[str, Any]) -> "Job":
    """The workspace's job with some options changed, but not saved."""
    workspace = Workspace(arguments.workspace).require()
    from wikityper.pipeline.settings.options import saved_job

    return saved_job(workspace, given)
