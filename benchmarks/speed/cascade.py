"""Typing new articles end to end, beside the same encoder run as a classifier on every article."""

import shutil
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.datasets import job_of, trained, wikityper
from benchmarks.speed.timing import PRODUCT, Timing, seconds_of
from tests.wikis import write_dump
from wikityper import load
from wikityper.common.batches import slices
from wikityper.corpus.article import Article
from wikityper.extractors.runtime import Runtime

STAGE = "Typing new articles"
COPIES = 5  # nothing is cached between articles, so a copy costs as much as the first
SAMPLE = 4096  # for the slow systems
PEER_BATCH = 64
FIELDS = ("wiki", "page_id", "title", "language", "qid", "text", "links", "link_qids")


def unseen_articles(workspace: Path) -> list[Article]:
    """Those that the model was not trained on: it is surer of the others than is usual."""
    job = job_of(workspace)
    return list(job.corpus().each_article(FIELDS, job.labels().unlabelled))


def write_dumps(articles: list[Article], copies: int, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    for wiki, group in groupby(articles, lambda article: article.wiki):
        records = (
            {
                "id": page.page_id * copies + copy,
                "title": page.title,
                "text": page.text,
                "wikibase_item": page.qid,
                "outgoing_link": page.links,
            }
            for page in group
            for copy in range(copies)
        )
        write_dump(folder, records, wiki)
    return folder


def peer(workspace: Path) -> Callable[[list[Article]], object]:
    """In bf16 where the machine has it, in batches of like length, already loaded.

    Its head is untrained: fine-tuning changes the weights, not the work.
    """
    job, runtime = job_of(workspace), Runtime.choose()
    settings = job.config.extractors["text"]
    tokenizer = AutoTokenizer.from_pretrained(settings.model)
    model = AutoModelForSequenceClassification.from_pretrained(
        settings.model, num_labels=len(job.taxonomy()), dtype=runtime.dtype
    ).to(runtime.device)

    @torch.inference_mode()
    def classify(articles: list[Article]) -> list[int]:
        texts = [f"{page.title}. {page.text[: 8 * settings.max_tokens]}" for page in articles]
        tokens = tokenizer(texts, truncation=True, max_length=settings.max_tokens)["input_ids"]
        tokens.sort(key=len)
        batches = (
            tokenizer.pad({"input_ids": ids}, return_tensors="pt")
            for ids in slices(tokens, PEER_BATCH)
        )
        return [n for b in batches for n in model(**b.to(runtime.device)).logits.argmax(1).tolist()]

    return classify


def measure(data: Path, work: Path) -> list[Timing]:
    workspace = trained("ene", data, work)
    articles = unseen_articles(workspace)
    sample = articles[:: len(articles) // SAMPLE]
    dumps = write_dumps(articles, COPIES, work / "new-articles")

    def timed(system: str, count: int, note: str, call: Callable[[], object]) -> Timing:
        return Timing(STAGE, system, count, seconds_of(call), note=note)

    def in_python(system: str, pages: list[Article], cascade: bool) -> Timing:
        documents = [{field: getattr(page, field) for field in FIELDS} for page in pages]
        with load(workspace, cascade=cascade) as model:
            model.type([{"title": "Loading", "text": "loads every extractor"}])
            return timed(system, len(pages), "Python, loaded", lambda: model.type(documents))

    classify = peer(workspace)
    classify(sample[:PEER_BATCH])
    return [
        timed(
            PRODUCT,
            COPIES * len(articles),
            "`predict`: start-up, gzip dumps to JSON lines",
            lambda: wikityper("predict", workspace, dumps),
        ),
        in_python("wikityper from Python", articles, cascade=True),
        in_python("wikityper without the cascade", sample, cascade=False),
        timed("transformers", len(sample), "loaded, texts in memory", lambda: classify(sample)),
    ]
