"""A page's screenshot and pictures, for people to look at."""

from contextlib import closing

import pyarrow.compute as pc
from PIL import Image

from wikityper.common.errors import InputError
from wikityper.corpus.article import Article, distinct, normalise_title
from wikityper.corpus.media import Media
from wikityper.extractors.screenshot import Screenshot, ScreenshotSettings
from wikityper.extractors.screenshot.browser import PAGE_WIDTH
from wikityper.extractors.visual.canvas import is_usable, tile
from wikityper.pipeline.job import Job

MAX_PICTURES = 24
MIN_SIDE, PICTURE_SIDE = 32, 480  # pixels


def screenshot_of(job: Job, title: str, wiki_name: str | None) -> Image.Image:
    """At full size; the network sees it smaller."""
    corpus = job.corpus()
    matches = {
        name: pc.equal(wiki.column("title"), normalise_title(title, wiki.snapshot.capitalised))
        for name, wiki in corpus.items()
        if wiki_name in (None, name)
    }
    found = {name: chosen.to_numpy() for name, chosen in matches.items() if pc.any(chosen).as_py()}
    if not found:
        raise InputError(f"{wiki_name or 'the workspace'} has no article called {title!r}")
    if len(found) > 1:
        raise InputError(f"{title!r} is in {', '.join(found)}: choose one with --wiki")
    ((name, chosen),) = found.items()
    (article,) = next(corpus[name].articles(Screenshot.fields, 1, chosen))
    return drawn(job, article, job.media(corpus))


def drawn(job: Job, article: Article, media: Media) -> Image.Image:
    """The article's screenshot at full size. The job must have the screenshot aspect."""
    values = dict(job.config.extractors[Screenshot.name]) | {"width": PAGE_WIDTH}
    with closing(Screenshot(ScreenshotSettings.model_validate(values), job.runtime())) as extractor:
        page = extractor.read(article, media)
        image = extractor.render([page])[0] if page else None
    if image is None:
        raise InputError(f"{article.title!r} is empty, or the browser could not draw it")
    return image


def picture_names(article: Article, media: Media) -> list[str]:
    """Those of the article's first pictures that are at hand, without icons and drawings."""
    names = distinct(article.pictures)[:MAX_PICTURES]
    return [name for name in names if _usable(article, name, media)]


def picture(article: Article, name: str, media: Media) -> Image.Image | None:
    """One of the article's pictures, decoded, so that only its pixels reach a browser."""
    content = _usable(article, name, media) if name in article.pictures else None
    canvas = tile([content], PICTURE_SIDE) if content else None
    if canvas is None:
        return None
    # Pillow 13.1 refuses NumPy's float32.
    left, top, right, bottom = (round(float(share) * PICTURE_SIDE) for share in canvas.boxes[0])
    return canvas.image.crop((left, top, right, bottom))


def _usable(article: Article, name: str, media: Media) -> bytes | None:
    content = media.read(article.wiki, name)
    return content if content and is_usable(content, MIN_SIDE) else None
