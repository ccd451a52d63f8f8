"""Fetches the pictures of the articles that an aspect is about to look at."""

from contextlib import closing
from typing import Any

import numpy as np
from filelock import FileLock

from wikityper.common.progress import progress
from wikityper.corpus.article import distinct
from wikityper.corpus.download.server import Server
from wikityper.corpus.download.thumbnails import Thumbnails
from wikityper.extractors.base import Extractor
from wikityper.pipeline.job import Job


def fetch_thumbnails(job: Job, extractor: Extractor[Any, Any], chosen: np.ndarray) -> int:
    """For the chosen pages of the corpus. Returns how many pictures are new."""
    settings, workspace = job.config.download, job.workspace
    if not settings.thumbnails or "pictures" not in extractor.fields:
        return 0
    from wikityper.extractors.visual import VisualSettings
    from wikityper.extractors.visual.canvas import is_usable

    # Always fetch as many as `visual` reads, so that a later fetch cannot change its keys.
    visual = job.config.extractors.get("visual", VisualSettings.model_validate({}))
    assert isinstance(visual, VisualSettings)
    corpus = job.corpus()
    with (
        FileLock(workspace.scratch / "thumbnails.lock"),  # one at a time, for the rate limit
        closing(Server(settings.thumbnail_mirror, settings.contact)) as server,
        progress("download pictures", int(chosen.sum())) as bar,
    ):
        media = job.media(corpus)
        thumbnails = Thumbnails(server, workspace.thumbnails, settings.thumbnails_per_second)
        archived = {name for name, wiki in corpus.items() if wiki.snapshot.archive}
        for article in corpus.each_article(("wiki", "pictures"), chosen):
            wiki, wanted = article.wiki, visual.max_pictures
            for name in () if wiki in archived else distinct(article.pictures):
                content = media.read(wiki, name) or thumbnails.get(wiki, name)
                wanted -= bool(content and is_usable(content, visual.min_side))
                if not wanted:
                    break
            bar.update()
    return thumbnails.new
