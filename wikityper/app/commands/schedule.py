from argparse import ArgumentParser, Namespace

from wikityper.app.arguments import add_run_options, add_workspace, given_options
from wikityper.app.commands.demo import example_options
from wikityper.common.errors import InputError
from wikityper.common.progress import note
from wikityper.pipeline.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    add_workspace(parser)
    parser.add_argument(
        "--cron", required=True, help="when to run: '0 3 * * 1' is Mondays at three"
    )
    parser.add_argument("--timezone", default="UTC", metavar="ZONE", help="default: UTC")
    parser.add_argument(
        "--work-pool", metavar="NAME", help="leave the runs to this pool's worker, and exit"
    )
    parser.add_argument("--now", action="store_true", help="also run once at the start")
    parser.add_argument("--demo", action="store_true", help="schedule the bundled example")
    add_run_options(parser)


def main(arguments: Namespace) -> None:
    from wikityper.flows.session import Session

    workspace = Workspace(arguments.workspace)
    with Session(scheduler=True) as session:
        if arguments.work_pool and session.embedded:
            raise InputError(
                "a work pool needs a Prefect server that outlives this command: run `prefect "
                "server start`, and set PREFECT_API_URL=http://127.0.0.1:4200/api"
            )
        from wikityper.flows import schedule

        first = schedule.next_time(arguments.cron, arguments.timezone)
        pool = schedule.process_pool(arguments.work_pool) if arguments.work_pool else None
        example = example_options(workspace.root) if arguments.demo else {}
        schedule.save_options(workspace, example | given_options(arguments), runs_here=not pool)
        with session.connected():
            deployment = schedule.register(
                workspace, arguments.cron, arguments.timezone, pool, arguments.now
            )
            print(f"{deployment.full_name} is next due at {first:%Y-%m-%d %H:%M %Z}.", flush=True)
            if pool:
                note(f"Start a worker where the workspace is: {schedule.worker_command(pool.name)}")
            else:
                note("Runs start for as long as this command runs. Ctrl-C stops it.")
                schedule.serve(deployment, session)
