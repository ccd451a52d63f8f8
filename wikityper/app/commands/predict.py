from argparse import ArgumentParser, Namespace
from pathlib import Path

from wikityper.app import arguments as shared
from wikityper.common.files import binary_stdout
from wikityper.pipeline.workspace import means_base_model


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "In place of WORKSPACE, `base` is the model that ships with wikityper."
    shared.add_workspace(parser)
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    shared.add_reading_options(parser, "the name to file the dump under")
    parser.add_argument(
        "--pictures", action="append", metavar="PATH", help=shared.FILES["pictures"]
    )
    shared.add_settings(parser)


def main(arguments: Namespace) -> None:
    # The saved --wiki, --limit and --allow-partial are for the workspace's dumps, so unset them.
    given = {"wiki": "", "limit": "", "allow_partial": ""} | shared.given_options(arguments)
    job = None if means_base_model(arguments.workspace) else shared.job_of(arguments, given)
    from wikityper.pipeline.model.inference import Model
    from wikityper.pipeline.model.predict_dumps import type_dumps, type_with_base

    with binary_stdout() as out:
        if job is None:
            out.writelines(type_with_base(given, arguments.files))
        else:
            out.writelines(type_dumps(job, Model.of(job), arguments.files))
