"""The download stage: fetches the newest dump of the wiki that --wiki names."""

from contextlib import closing
from pathlib import Path

from wikityper.common.files import files_in, read_json, write_json
from wikityper.common.progress import note
from wikityper.corpus.download.cache import Download, DumpCache
from wikityper.corpus.download.server import DownloadError, Server
from wikityper.corpus.wikidata.page_items import has_sitelinks
from wikityper.pipeline.job import Job, Stage


def needs_download(job: Job) -> bool:
    return job.config.download.enabled is not False and _uses_downloads(job)


def download(job: Job) -> Stage:
    """Counts the dump's files, as computed if they are new."""
    settings, cache, new = job.config.download, _cache(job), False
    try:
        with closing(Server(settings.mirror, settings.contact)) as server:
            new = cache.update(server)
    except DownloadError as error:
        if not (local := cache.newest()):
            raise
        note(f"{error}\nCarrying on with the dump of {local.date}, which is here.")
    local = cache.newest()
    assert local
    dates = _dates(job)
    if local.date not in dates.setdefault(cache.wiki, []):
        dates[cache.wiki].append(local.date)
        write_json(job.workspace.download_dates, dates)
    files = len(local.parts) + len(local.page_props)
    return Stage("download", computed=files * new, reused=files * (not new))


def dump_paths(job: Job) -> list[Path]:
    """The files or folders to ingest: those given, or else those downloaded."""
    return local.parts if (local := _downloaded(job)) else job.config.dump


def id_paths(job: Job) -> list[Path]:
    """The files or folders that give pages' Wikidata ids and interlanguage links, by priority."""
    local = _downloaded(job)
    triples = files_in(filter(Path.exists, job.config.triples))  # `predict` does without them
    return [*job.config.ids, *(local.page_props if local else ()), *filter(has_sitelinks, triples)]


def _uses_downloads(job: Job) -> bool:
    """Whether the wiki comes from downloads. Unsetting --dump alone does not start them."""
    config = job.config
    if config.dump or not config.wiki:
        return False
    stored = job.corpus().get(config.wiki)
    if config.download.enabled or not stored:
        return True
    return stored.snapshot.date in _dates(job).get(config.wiki, [])


def _downloaded(job: Job) -> Download | None:
    return _cache(job).newest() if _uses_downloads(job) else None


def _cache(job: Job) -> DumpCache:
    assert job.config.wiki
    folder = job.workspace.downloads / "dumps" / job.config.wiki
    return DumpCache(folder, job.config.wiki, job.config.limit)


def _dates(job: Job) -> dict[str, list[str]]:
    """The date of every dump ever downloaded, by wiki, even if the user has deleted its files."""
    return read_json(job.workspace.download_dates) or {}
