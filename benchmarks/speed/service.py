"""The service's latency, and its throughput beside `wikityper predict` on the same articles."""

import asyncio
import json
import random
import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.datasets import COMMAND, job_of, trained, wikityper
from benchmarks.speed.timing import PRODUCT, Timing
from wikityper.common.batches import slices
from wikityper.pipeline.model.documents import Document

WIKI = "enwiki"
CLIENTS, SINGLES, BATCH = 32, 200, 8


def measure(data: Path, work: Path) -> list[Timing]:
    root = trained("ene", data, work)
    (dump,) = (data / "typed/dumps").rglob(f"{WIKI}*.json*")
    fields = list(Document.model_fields)
    batches = job_of(root).corpus()[WIKI].articles(fields, 4096)
    articles = [{f: getattr(page, f) for f in fields} for batch in batches for page in batch]
    sample = random.Random(0).sample(articles, SINGLES)
    plain = [{"title": page["title"], "text": page["text"]} for page in sample]
    with _serving(root) as port:
        _timed(port, _requests(sample, BATCH), 1)  # waits for the model, and warms it up
        timings = [
            _latency("title and text, so every aspect", _timed(port, _requests(plain, 1), 1)),
            _latency("all fields", _timed(port, _requests(sample, 1), 1)),
        ]
        served = {size: _timed(port, _requests(articles, size), CLIENTS) for size in (1, BATCH)}
        seconds, _, errors = _timed(port, _requests(plain * 3, 1), CLIENTS)
    stage = f"{CLIENTS} clients, title and text only, so no cascade"
    timings.append(Timing(stage, PRODUCT, 3 * SINGLES, seconds, note=f"{errors} errors"))
    start = time.perf_counter()
    count = len(wikityper("predict", root, dump).splitlines())
    whole = time.perf_counter() - start
    assert count == len(articles)
    busy = _predict_when_loaded(root, articles)
    for size, (seconds, _, errors) in served.items():
        stage = f"{CLIENTS} clients, {size} a request"
        shares = f"{whole / seconds:.0%} of the command's rate, {busy / seconds:.0%} of the loop's"
        timings += [
            Timing(stage, PRODUCT, count, seconds, note=f"{shares}; {errors} errors"),
            Timing(stage, "`predict`, the whole command", count, whole),
            Timing(stage, "`predict`'s loop, with model and articles loaded", count, busy),
        ]
    return timings


def _latency(given: str, result: tuple[float, list[float], int]) -> Timing:
    seconds, each, errors = result
    median, slow = statistics.median(each), statistics.quantiles(each, n=20)[-1]
    note = f"median {1000 * median:.1f} ms, 95th percentile {1000 * slow:.1f} ms; {errors} errors"
    return Timing(f"one article: {given}", PRODUCT, len(each), seconds, note=note)


def _predict_when_loaded(root: Path, articles: Sequence[dict]) -> float:
    """A harder mark than the command, which also loads the model and reads a dump."""
    from wikityper.corpus.media import Media
    from wikityper.pipeline.model.inference import ARTICLES_PER_BATCH, Model

    model, media = Model.of(job_of(root)), Media({}, [])
    pages = [Document(**fields).article() for fields in articles]
    model.features(pages[:BATCH], media, model.encoders)
    began = time.perf_counter()
    for _ in model.stream(slices(pages, ARTICLES_PER_BATCH), media):
        pass
    return time.perf_counter() - began


@contextmanager
def _serving(root: Path) -> Iterator[int]:
    command = [COMMAND, "serve", root, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield urlsplit(process.stderr.readline().split()[-1]).port
        finally:
            process.terminate()


def _requests(articles: Sequence[dict], size: int) -> list[bytes]:
    """Made beforehand and sent on bare sockets, since the clients share the service's cores."""
    head = (
        b"POST /v1/types HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    )
    parts = slices(articles, size)
    bodies = (json.dumps({"articles": part}, ensure_ascii=False).encode() for part in parts)
    return [head % len(body) + body for body in bodies]


def _timed(port: int, requests: Sequence[bytes], clients: int) -> tuple[float, list[float], int]:
    """The seconds for all the requests, those for each, and how many failed."""
    waiting, each, failed = iter(requests), [], []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in waiting:
            sent = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            each.append(time.perf_counter() - sent)
            if not head.startswith(b"HTTP/1.1 200") or b'"types"' not in body:
                failed.append(body)
        writer.close()

    async def everyone() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    start = time.perf_counter()
    asyncio.run(everyone())
    return time.perf_counter() - start, each, len(failed)
