"""A page's screenshot, for people to look at."""

from contextlib import closing

import pyarrow.compute as pc
from PIL import Image

from wikityper.common.errors import InputError
from wikityper.corpus.article import normalise_title
from wikityper.extractors.screenshot import Screenshot, ScreenshotSettings
from wikityper.extractors.screenshot.browser import PAGE_WIDTH
from wikityper.pipeline.job import Job


def screenshot_of(job: Job, title: str, wiki_name: str | None) -> Image.Image:
    """At full size; the network sees it smaller."""
    corpus = job.corpus()
    found = {
        name: chosen.to_numpy()
        for name, wiki in corpus.items()
        if wiki_name in (None, name)
        for chosen in [
            pc.equal(wiki.column("title"), normalise_title(title, wiki.snapshot.capitalised))
        ]
        if pc.any(chosen).as_py()
    }
    if not found:
        raise InputError(f"{wiki_name or 'the workspace'} has no article called {title!r}")
    if len(found) > 1:
        raise InputError(f"{title!r} is in {', '.join(found)}: choose one with --wiki")
    ((name, chosen),) = found.items()
    (article,) = next(corpus[name].articles(Screenshot.fields, 1, chosen))
    values = dict(job.config.extractors[Screenshot.name]) | {"width": PAGE_WIDTH}
    with closing(Screenshot(ScreenshotSettings.model_validate(values), job.runtime())) as extractor:
        page = extractor.read(article, job.media(corpus))
        image = extractor.render([page])[0] if page else None
    if image is None:
        raise InputError(f"{title!r} is empty, or the browser could not draw it")
    return image
