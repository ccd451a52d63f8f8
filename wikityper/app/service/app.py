"""Puts the service together."""

import gc
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from pathlib import Path

import msgspec
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from wikityper.app.service.articles import article_routes
from wikityper.app.service.guard import Guard
from wikityper.app.service.page import add_page
from wikityper.app.service.reviewing import explanation_routes, review_routes
from wikityper.app.service.schemas import Health, JsonRoute, Results, TypesRequest
from wikityper.app.service.view import WorkspaceView
from wikityper.app.service.watching import UnavailableError
from wikityper.app.service.worker import BusyError, Worker
from wikityper.common.errors import InputError

_STATUSES = {InputError: 409, PermissionError: 409, BusyError: 429, UnavailableError: 503}


def create_app(root: Path, token: str = "") -> FastAPI:
    """`root` is a workspace, a model folder or `base`."""
    worker, view, report_key = Worker(root), WorkspaceView(root), secrets.token_urlsafe()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Exempt the imported libraries from garbage collection, whose pauses stall every request.
        # No model is loaded yet, so a replaced one can still be collected.
        gc.freeze()
        with closing(worker), closing(view):
            worker.models.start()
            view.catalogue.start()
            yield
        gc.unfreeze()

    app = FastAPI(
        title="wikityper",
        summary="Fine-grained entity types for articles.",
        description="A service that has a token needs `Authorization: Bearer TOKEN` under `/v1`.",
        version=version("wikityper"),
        lifespan=lifespan,
        docs_url=None,  # these two pages load their scripts from other sites
        redoc_url=None,
    )
    app.add_middleware(Guard, token=token, report_key=report_key)
    for kind in (*_STATUSES, RequestValidationError, Exception):
        app.add_exception_handler(kind, _refusal)
    app.include_router(_typing(worker))
    app.include_router(article_routes(view))
    app.include_router(explanation_routes(view, worker))
    app.include_router(review_routes(view))
    add_page(app, view, worker, report_key if token else "")
    return app


def _typing(worker: Worker) -> APIRouter:
    router = APIRouter(tags=["typing"], route_class=JsonRoute)

    @router.post("/v1/types", response_model=Results)
    async def types(request: TypesRequest) -> Response:
        """Type articles with the current model."""
        results = await worker.types([given.article() for given in request.articles])
        return Response(msgspec.json.encode({"results": results}), media_type="application/json")

    @router.get("/health")
    async def health() -> Health:
        """Answers while the service is up, with or without a model. It needs no token."""
        return Health(model=worker.models.state)

    return router


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    """Every fault is one sentence in `detail`, which never repeats the body."""
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        status, cause = 422, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    elif statuses := [code for kind, code in _STATUSES.items() if isinstance(error, kind)]:
        status, cause = statuses[0], str(error)
    else:
        status, cause = 500, "the request failed; the service's log says why"
    headers = {"Retry-After": "1"} if status in (429, 503) else None
    return JSONResponse({"detail": cause}, status, headers)
