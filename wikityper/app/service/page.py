"""The web page's files, what it needs to know at the start, and the report."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from wikityper.app.service.guard import REPORT
from wikityper.app.service.view import WorkspaceView
from wikityper.app.service.watching import UnavailableError
from wikityper.app.service.worker import Worker

STATIC = Path(__file__).with_name("static")
SECONDS_FOR_INDEX = 10


def add_page(app: FastAPI, view: WorkspaceView, worker: Worker, report_key: str) -> None:
    report_file = view.workspace.report
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get(REPORT, include_in_schema=False)
    def report() -> Response:
        if not report_file.is_file():
            raise HTTPException(404, "there is no report yet: `wikityper run` writes it")
        return HTMLResponse(report_file.read_bytes())

    @app.get("/v1/overview", tags=["articles"])
    def overview() -> dict[str, Any]:
        """The model's taxonomy and aspects, and the wikis that are typed."""
        model, wikis = worker.models.get(), {}
        with suppress(UnavailableError):  # a model folder has no articles
            catalogue = view.catalogue.get(SECONDS_FOR_INDEX)
            view.review.start()  # not at start-up: only the web page needs the review queue
            wikis = {
                name: {
                    "language": wiki.snapshot.language,
                    "articles": catalogue.predictions[name].size,
                }
                for name, wiki in catalogue.corpus.items()
            }
        link = REPORT.lstrip("/") + (f"?{report_key}" if report_key else "")
        return {
            "types": [
                {"id": node.id, "parent": node.parent, "name": node.name}
                for node in model.classifier.taxonomy.nodes
            ],
            "aspects": model.classifier.names,
            "wikis": wikis,
            "indexing": view.catalogue.state == "loading",
            "report": link if report_file.is_file() else None,
        }
