from argparse import ArgumentParser, Namespace
from pathlib import Path

from wikityper.app.arguments import add_workspace, job_of


def add_arguments(parser: ArgumentParser) -> None:
    add_workspace(parser)
    parser.add_argument("title", metavar="TITLE")
    parser.add_argument("output", type=Path, metavar="FILE.png")
    parser.add_argument("--wiki", metavar="NAME", help="where several wikis have the title")


def main(arguments: Namespace) -> None:
    job = job_of(arguments, {"aspects": "screenshot"})
    from wikityper.pipeline.browse.preview import screenshot_of

    screenshot_of(job, arguments.title, arguments.wiki).save(arguments.output, "PNG")
    print(arguments.output)
