"""The workspace's articles, predictions and review queue, reloaded when a run replaces them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from fastapi import HTTPException
from pydantic import Field

from wikityper.app.service.watching import Watched, stamps
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.pipeline.browse.catalogue import Catalogue, PageKey, Prediction
from wikityper.pipeline.browse.corrections import Corrections
from wikityper.pipeline.browse.review import Review
from wikityper.pipeline.settings.options import saved_job
from wikityper.pipeline.workspace import Workspace

PageId = Annotated[int, Field(ge=0, lt=2**63)]


class WorkspaceView:
    def __init__(self, root: Path):
        self.workspace = workspace = Workspace(root)
        self.catalogue = Watched("list of typed articles", self._predictions, self._open)
        self.review = Watched("review queue", self._all, lambda: Review(saved_job(workspace)))
        self._media: Media | None = None

    def close(self) -> None:
        self.catalogue.stop()
        self.review.stop()

    def prediction(self, page: PageKey) -> Prediction:
        if found := self.catalogue.get().prediction(page):
            return found
        raise _no_such(page)

    def article(self, page: PageKey, fields: Iterable[str]) -> Article:
        if found := self.catalogue.get().article(page, fields):
            return found
        raise _no_such(page)

    def media(self) -> Media:
        if (media := self._media) is None:
            media = self._media = saved_job(self.workspace).media(self.catalogue.get().corpus)
        return media

    def corrections(self) -> Corrections:
        return Corrections(self.workspace, self.catalogue.get(), self.review.get().taxonomy)

    def _open(self) -> Catalogue:
        catalogue, self._media = Catalogue(self.workspace), None
        return catalogue

    def _predictions(self) -> list[object]:
        return stamps(self.workspace.predictions.glob("*.parquet"))

    def _all(self) -> list[object]:
        # Also reload when the labels change: a page in the queue may have become a test page.
        predictions = self._predictions()
        return predictions and [*predictions, *stamps([self.workspace.labels])]


def _no_such(page: PageKey) -> HTTPException:
    return HTTPException(404, f"{page.wiki} has no typed article with the page id {page.page_id}")
