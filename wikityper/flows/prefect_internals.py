"""Every use of Prefect's and prefect-ray's private APIs.

Check this module before raising their upper bounds in pyproject.toml. Prefect is imported inside
the functions, since it takes seconds and reads its settings from the environment as it loads.
"""

import asyncio
from collections.abc import Callable
from datetime import datetime
from typing import Any


def flush_events_and_logs() -> None:
    """Wait until Prefect's background threads have sent everything to the server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all()
    APILogWorker.drain_all()


def server_app(scheduler: bool) -> Any:
    """The server as an ASGI application. With `scheduler`, it turns schedules into runs."""
    from prefect.server.api.server import create_app

    return create_app(ephemeral=not scheduler, final=True)


def migrate_database() -> None:
    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())


def next_cron_time(cron: str, timezone: str) -> datetime:
    """When the server would next fire this schedule."""
    from prefect.server.schemas.schedules import CronSchedule

    return asyncio.run(CronSchedule(cron=cron, timezone=timezone).get_dates(1))[0]


def ray_task_runner(before_task: Callable[[], None]) -> Any:
    """A task runner whose Ray workers call `before_task` at the start of each task."""
    from prefect_ray import RayTaskRunner

    class Runner(RayTaskRunner):
        @staticmethod
        def _run_prefect_task(*arguments: Any, **options: Any) -> Any:
            before_task()
            try:
                return RayTaskRunner._run_prefect_task(*arguments, **options)
            finally:
                # Ray may end the worker as soon as it returns, with the task's last state unsent.
                flush_events_and_logs()

    return Runner()
