"""Routes that find typed articles and show them."""

import io
import threading
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from PIL import Image
from pydantic import BaseModel, Field

from wikityper.app.service.schemas import Name, Result
from wikityper.app.service.view import PageId, WorkspaceView
from wikityper.app.service.worker import BusyError
from wikityper.extractors.screenshot import Screenshot
from wikityper.pipeline.browse import preview
from wikityper.pipeline.browse.catalogue import PageKey
from wikityper.pipeline.settings.options import saved_job

OPENING_CHARACTERS = 1500
_PICTURE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/webp": {}}}},
}


class TypedArticle(Result):
    wiki: str
    page_id: int
    title: str
    qid: str | None
    source: str = Field(
        description="`model`, `label` or `transferred`; in format 1, also `derived`."
    )
    redirect: str | None = Field(None, description="The redirect by which it was found.")


class SearchResults(BaseModel):
    articles: list[TypedArticle]


class Opened(TypedArticle):
    opening: str


def article_routes(view: WorkspaceView) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["articles"])
    browser = threading.Lock()

    @router.get("/articles", response_model=SearchResults)
    def look_up(title: Name = "", qid: Name = "", wiki: Name = "") -> object:
        """The articles of a title, which may be a redirect, or of a Wikidata id."""
        if bool(title) == bool(qid):
            raise HTTPException(422, "give either `title` or `qid`")
        catalogue = view.catalogue.get()
        find = catalogue.titled if title else catalogue.of_entity
        if found := find(title or qid, wiki or None):
            return {"articles": found}
        raise HTTPException(404, f"no typed article goes by {title or qid!r}")

    @router.get("/search", response_model=SearchResults)
    def search(q: Name, wiki: Name = "", limit: Annotated[int, Query(ge=1, le=100)] = 20) -> object:
        """Articles by a title's start or words, whatever their case and accents."""
        return {"articles": view.catalogue.get().search(q, wiki or None, limit)}

    @router.get("/articles/{wiki}/{page_id}", response_model=Opened)
    def article(wiki: Name, page_id: PageId) -> object:
        """An article's types and the start of its text."""
        page = PageKey(wiki, page_id)
        text = view.article(page, ["text"]).text
        opening = text[:OPENING_CHARACTERS] + "…" * (len(text) > OPENING_CHARACTERS)
        return view.prediction(page) | {"opening": opening}

    @router.get("/articles/{wiki}/{page_id}/pictures")
    def pictures(wiki: Name, page_id: PageId) -> list[str]:
        """The names of those that can be shown."""
        found = view.article(PageKey(wiki, page_id), ["pictures"])
        return preview.picture_names(found, view.media())

    @router.get("/articles/{wiki}/{page_id}/picture", **_PICTURE)
    def picture(wiki: Name, page_id: PageId, name: Name) -> Response:
        """Scaled and encoded anew."""
        found = view.article(PageKey(wiki, page_id), ["pictures"])
        if image := preview.picture(found, name, view.media()):
            return _encoded(image)
        raise HTTPException(404, "the article has no such picture that can be shown")

    @router.get("/articles/{wiki}/{page_id}/screenshot", **_PICTURE)
    def screenshot(wiki: Name, page_id: PageId) -> Response:
        """The page as the screenshot aspect sees it. This needs Chromium."""
        found = view.article(PageKey(wiki, page_id), Screenshot.fields)
        if not browser.acquire(blocking=False):
            raise BusyError("another screenshot is being drawn; try again shortly")
        try:
            job = saved_job(view.workspace, {"aspects": Screenshot.name})
            return _encoded(preview.drawn(job, found, view.media()))
        finally:
            browser.release()

    return router


def _encoded(image: Image.Image) -> Response:
    image.save(file := io.BytesIO(), "WEBP", quality=85)
    return Response(file.getvalue(), media_type="image/webp")
