import json
from argparse import ArgumentParser, Namespace

from wikityper.app import summaries
from wikityper.app.arguments import add_json, add_workspace
from wikityper.pipeline.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    add_workspace(parser)
    add_json(parser)


def main(arguments: Namespace) -> None:
    from wikityper.pipeline.workspace.status import status

    result = status(Workspace(arguments.workspace))
    print(json.dumps(result, indent=2) if arguments.json else summaries.of_status(result))
