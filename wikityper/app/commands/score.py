import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from wikityper.app.arguments import add_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("gold", type=Path, metavar="GOLD")
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS")
    add_json(parser)


def main(arguments: Namespace) -> None:
    from wikityper.classifier.scorer import score_files

    result = asdict(score_files(arguments.gold, arguments.predictions))
    rounded = {name: round(value, 4) for name, value in result.items()}
    lines = "\n".join(f"{name:<10}{value:8.4f}" for name, value in rounded.items())
    print(json.dumps(rounded) if arguments.json else lines)
