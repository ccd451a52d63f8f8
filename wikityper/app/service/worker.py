"""The model's one thread, and the queue in which concurrent requests become batches."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch

from wikityper.app.service.schemas import typed
from wikityper.app.service.watching import UnavailableError, Watched, stamps
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.extractors.runtime import Runtime
from wikityper.extractors.workers import torch_pool
from wikityper.pipeline.model.inference import Model
from wikityper.pipeline.settings.options import saved_job
from wikityper.pipeline.workspace import MANIFEST, Workspace, means_base_model

T = TypeVar("T")
Results = list[dict[str, Any]]

ARTICLES_PER_BATCH = 512
MAX_WAITING_REQUESTS = 256
MAX_WAITING_ARTICLES = 10_000
LINGER_SECONDS = 0.002
NO_MEDIA = Media({}, [])


class BusyError(Exception):
    """Too much is waiting already."""


class _Request(NamedTuple):
    articles: Sequence[Article]
    results: asyncio.Future[Results]


class Worker:
    def __init__(self, root: Path):
        """`root` is a workspace, a model folder or `base`."""
        self._root, self._is_base = root, means_base_model(root)
        self._thread = torch_pool(1, max(1, torch.get_num_threads() - 1))  # HTTP needs a core
        self.models = Watched("model", self._fingerprint, self._load, self._retire)
        self._queue: deque[_Request] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._requests = self._articles = 0  # admitted and not yet answered
        self._clients = 0  # how many requests were under way when the last batch ended

    async def types(self, articles: Sequence[Article]) -> Results:
        with self._admitted(len(articles)):
            request = _Request(articles, asyncio.get_running_loop().create_future())
            self._queue.append(request)
            if self._draining is None or self._draining.done():
                self._draining = asyncio.create_task(self._drain())
            return await request.results

    async def use(self, work: Callable[[Model], T]) -> T:
        """Do other work with the model, between two batches."""
        with self._admitted(1):
            return await self._on_thread(work)

    def close(self) -> None:
        self.models.stop()
        self._thread.shutdown()

    @contextmanager
    def _admitted(self, articles: int) -> Iterator[None]:
        too_many = self._articles + articles > MAX_WAITING_ARTICLES
        if too_many or self._requests >= MAX_WAITING_REQUESTS:
            raise BusyError(
                f"at most {MAX_WAITING_REQUESTS} requests and {MAX_WAITING_ARTICLES:,} articles "
                "may wait; try again shortly"
            )
        self._requests += 1
        self._articles += articles
        try:
            yield
        finally:
            self._requests -= 1
            self._articles -= articles

    async def _on_thread(self, work: Callable[[Model], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(lambda: work(self.models.get())))

    async def _drain(self) -> None:
        while self._queue:
            # Clients that were just answered are about to ask again, and a full batch is cheaper.
            seen = 0
            while seen < len(self._queue) < self._clients:
                seen = len(self._queue)
                await asyncio.sleep(LINGER_SECONDS)
            batch = [self._queue.popleft()]
            size = len(batch[0].articles)
            while (
                self._queue and (size := size + len(self._queue[0].articles)) <= ARTICLES_PER_BATCH
            ):
                batch.append(self._queue.popleft())
            await self._answer(batch)
            self._clients = len(batch) + len(self._queue)

    async def _answer(self, batch: list[_Request]) -> None:
        articles = [article for request in batch for article in request.articles]
        try:
            results = await self._on_thread(partial(self._types, articles=articles))
        except Exception as error:
            for request in batch:
                if len(batch) > 1 and not isinstance(error, UnavailableError):
                    await self._answer([request])  # so that only the one at fault fails
                elif not request.results.done():
                    request.results.set_exception(error)
            return
        end = 0
        for request in batch:
            start, end = end, end + len(request.articles)
            if not request.results.done():  # else it was cancelled
                request.results.set_result(results[start:end])

    def _types(self, model: Model, articles: Sequence[Article]) -> Results:
        taxonomy = model.classifier.taxonomy
        return [typed(choice, taxonomy) for choice in model.choices(articles, NO_MEDIA)]

    @property
    def _is_model_folder(self) -> bool:
        return (self._root / MANIFEST).is_file()

    def _fingerprint(self) -> list[object]:
        if self._is_base:
            return [self._root]  # it never changes
        folder = self._root if self._is_model_folder else Workspace(self._root).model
        return stamps(folder.rglob("*")) if (folder / MANIFEST).is_file() else []

    def _load(self) -> Model:
        if self._is_base or self._is_model_folder:
            model = Model(None if self._is_base else self._root, Runtime.choose())
        else:
            model = Model.of(saved_job(Workspace(self._root)))
        try:
            # Load every extractor now, for a run may soon take the files away, and try them all.
            # An unknown language ("und") makes the base model load its encoder too.
            trial = [Article(title="Trial", text="This is a trial.", language="und")]
            model.classifier.logits(model.features(trial, NO_MEDIA, model.encoders))
        except Exception:
            model.close()
            raise
        return model

    def _retire(self, model: Model) -> None:
        with suppress(RuntimeError):  # the service has stopped
            self._thread.submit(model.close)  # after any batch that still uses it
