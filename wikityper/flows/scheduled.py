"""The flow that a deployment runs.

The workspace's lock keeps runs apart, since the system frees it when its holder dies. Prefect's
concurrency limit can stay taken for good if the server restarts during a run.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.context import FlowRunContext
from prefect.states import Cancelled, Completed, Crashed, Failed, State

from wikityper.common.errors import InputError
from wikityper.common.progress import note
from wikityper.flows.failures import StageError
from wikityper.flows.run import run_locked
from wikityper.flows.stopping import stoppable
from wikityper.pipeline.workspace import Workspace, WorkspaceBusyError


@flow(name="wikityper-schedule", persist_result=False)
def scheduled_run(workspace: str) -> State:
    """Type what has changed in a workspace's newest dumps."""
    state = stoppable(lambda: _attempt(Workspace(Path(workspace))))
    note(f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S} {state.name}: {state.message}")
    return state


def _attempt(workspace: Workspace) -> State:
    try:
        with workspace.require().writing():
            _close_earlier_runs()
            record = run_locked(workspace, {}, unattended=True)
    except WorkspaceBusyError as error:
        return Cancelled(name="Skipped", message=str(error))
    except (InputError, StageError, OSError) as error:
        return Failed(message=str(error))
    changes = [
        f"{wiki}: {', '.join(f'{count:,} {kind}' for kind, count in counts.items())}"
        for wiki, counts in record["changes"].items()
    ]
    articles = sum(s["computed"] + s["reused"] for s in record["stages"] if s["name"] == "predict")
    message = "; ".join([f"{articles:,} articles have their types", *changes])
    if "held_back" in record:
        kept = "the retrained model is clearly worse, so the current one stays"
        return Completed(name="ModelHeldBack", message=f"{kept}; {message}")
    return Completed(message=message)


def _close_earlier_runs() -> None:
    """Mark this deployment's overdue runs as skipped, and its "running" ones as crashed.

    The caller holds the workspace's lock, so no other run is alive.
    """
    context = FlowRunContext.get()
    if not (context and context.flow_run and context.flow_run.deployment_id):
        return
    others = {
        "deployment_id": {"any_": [context.flow_run.deployment_id]},
        "id": {"not_any_": [context.flow_run.id]},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    _close(others, "SCHEDULED", lambda: Cancelled(name="Skipped", message="Another run did this."))
    for dead in _close(others, "RUNNING", _killed):
        _close({"parent_flow_run_id": {"any_": [dead]}}, "RUNNING", _killed)


def _killed() -> State:
    return Crashed(message="Its process was killed.")


def _close(which: dict[str, Any], state_type: str, end: Callable[[], State]) -> list[UUID]:
    chosen = FlowRunFilter.model_validate(which | {"state": {"type": {"any_": [state_type]}}})
    closed = []
    with get_client(sync_client=True) as client:
        while page := client.read_flow_runs(flow_run_filter=chosen):
            for run in page:
                client.set_flow_run_state(run.id, end(), force=True)
                closed.append(run.id)
    return closed
