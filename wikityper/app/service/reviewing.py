"""Routes that explain types, offer articles for review, and take corrections."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from wikityper.app.service.schemas import GivenArticle, JsonRoute, Name, typed
from wikityper.app.service.view import PageId, WorkspaceView
from wikityper.app.service.watching import UnavailableError
from wikityper.app.service.worker import NO_MEDIA, Worker
from wikityper.classifier.dataset import Batch
from wikityper.classifier.explain import explain
from wikityper.corpus.article import SCHEMA, Article
from wikityper.corpus.media import Media
from wikityper.corpus.taxonomy import Taxonomy, UnknownTypeError
from wikityper.pipeline.browse.catalogue import PageKey
from wikityper.pipeline.browse.review import Queue
from wikityper.pipeline.model.inference import Model

Answer = dict[str, Any]

NEIGHBOURS = 6
SECONDS_FOR_NEIGHBOURS = 15  # while they first load; after that an answer goes without them


class Correction(BaseModel):
    wiki: Name
    page_id: PageId
    types: list[Name] = Field(max_length=50, description="[] withdraws the correction.")


def explanation_routes(view: WorkspaceView, worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["explanations"], route_class=JsonRoute)

    async def explained(article: Article, media: Media, page: PageKey | None) -> Answer:
        answer, features = await worker.use(lambda model: _explanation(model, article, media))
        return answer | {"neighbours": await run_in_threadpool(_nearest, view, features, page)}

    @router.post("/explanation")
    async def explain_text(given: GivenArticle) -> Answer:
        """The likeliest types, what each aspect adds to them, and the nearest labelled articles."""
        return await explained(given.article(), NO_MEDIA, None)

    @router.get("/articles/{wiki}/{page_id}/explanation")
    async def explain_article(wiki: Name, page_id: PageId) -> Answer:
        """The same for an article of the workspace."""
        page = PageKey(wiki, page_id)
        article = await run_in_threadpool(view.article, page, SCHEMA.names)
        return await explained(article, await run_in_threadpool(view.media), page)

    return router


def review_routes(view: WorkspaceView) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["review"], route_class=JsonRoute)

    @router.get("/review")
    def queue(
        queue: Queue = "uncertain",
        type: Name = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Answer:
        """The least certain articles, or the labels that look wrong. No test page is among them."""
        review, done = view.review.get(), view.corrections().read()
        nodes = review.taxonomy.nodes
        items = review.items(queue, _position(review.taxonomy, type) if type else None, done)
        listed = [
            review.page(item.row)._asdict()
            | {"reason": item.reason, "score": round(item.score, 4)}
            | {"suggestion": None if item.suggestion is None else nodes[item.suggestion].id}
            for item in items[:limit]
        ]
        return {"items": listed, "total": len(items), "corrections": len(done)}

    @router.get("/articles/{wiki}/{page_id}/correction")
    def correction(wiki: Name, page_id: PageId) -> Answer:
        """The types that the page was corrected to, and whether it is a test page."""
        page, review = PageKey(wiki, page_id), view.review.get()
        types = view.corrections().read().get(page, [])
        return {"types": _ids(review.taxonomy, types), "tested": review.is_tested(page)}

    @router.post("/corrections")
    def correct(given: Correction) -> Answer:
        """Save a page's types in corrections.tsv. Sending `previous` back undoes it."""
        page, review = PageKey(given.wiki, given.page_id), view.review.get()
        title = view.prediction(page)["title"]
        if given.types and review.is_tested(page):
            raise HTTPException(409, "this entity has a test label, so no run would learn from it")
        types = list(dict.fromkeys(_position(review.taxonomy, text) for text in given.types))
        previous = view.corrections().replace(page, title, types)
        return {"types": _ids(review.taxonomy, types), "previous": _ids(review.taxonomy, previous)}

    return router


def _explanation(model: Model, article: Article, media: Media) -> tuple[Answer, dict[str, Any]]:
    """The answer and, to find neighbours by, each aspect's features and feature set."""
    features, taxonomy = model.features([article], media, model.encoders), model.classifier.taxonomy
    choice, candidates, absent = explain(model.classifier, features)
    listed = [
        {"id": taxonomy.nodes[type_].id, "name": taxonomy.nodes[type_].name}
        | {"score": score, "without": without, "alone": alone}
        for type_, score, without, alone in candidates
    ]
    sets = {name: saved["feature_set"] for name, saved in model.manifest["extractors"].items()}
    answer = typed(choice, taxonomy) | {"candidates": listed, "absent": absent}
    return answer, {name: (values, sets[name]) for name, values in features.items()}


def _nearest(view: WorkspaceView, features: dict[str, Any], page: PageKey | None) -> list[Answer]:
    with suppress(UnavailableError):  # a model folder has no articles
        review = view.review.get(SECONDS_FOR_NEIGHBOURS)
        catalogue = view.catalogue.get(SECONDS_FOR_NEIGHBOURS)
        stored = review.neighbours.feature_sets
        batch: Batch = {n: v for n, (v, set_) in features.items() if set_ == stored.get(n)}
        rows = review.neighbours.nearest(batch, review.entity(page) if page else None, NEIGHBOURS)
        return [found for row in rows if (found := catalogue.prediction(review.page(row)))]
    return []


def _position(taxonomy: Taxonomy, text: str) -> int:
    try:
        return taxonomy.find(text)
    except UnknownTypeError as error:
        raise HTTPException(422, str(error)) from error


def _ids(taxonomy: Taxonomy, positions: list[int]) -> list[str]:
    return [taxonomy.nodes[position].id for position in positions]
