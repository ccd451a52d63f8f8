from argparse import ArgumentParser, Namespace
from pathlib import Path

from wikityper.app.arguments import add_workspace
from wikityper.pipeline.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    add_workspace(parser)
    file = parser.add_argument("file", metavar="[FILE]", help="where to write; stdout without one")
    file.required = False  # with nargs="?", Python 3.11 refuses a FILE that follows an option
    parser.add_argument(
        "--format",
        choices=("csv", "nt", "shinra"),
        help="by default from the suffix (.csv, .nt, .zip), and csv on stdout",
    )
    parser.add_argument(
        "--wiki", action="append", default=[], metavar="NAME", help="only this wiki; repeatable"
    )
    parser.add_argument(
        "--min-score",
        type=float,
        default=0.0,
        metavar="P",
        help="only types with at least this score, from 0 to 1",
    )


def main(arguments: Namespace) -> None:
    from wikityper.pipeline.export import export

    path = None if arguments.file in (None, "-") else Path(arguments.file)
    workspace = Workspace(arguments.workspace)
    export(workspace, path, arguments.format, arguments.wiki, arguments.min_score)
