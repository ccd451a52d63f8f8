"""Pretrained models, named by a Hugging Face name or a folder."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError
from safetensors import SafetensorError

from wikityper.common.errors import InputError
from wikityper.common.files import stamp
from wikityper.common.hashing import digest_files

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_quiet = threading.Lock()  # the log level is global, so threads take turns to set and restore it


def revision_of(model: str) -> str:
    """The commit of a hub model, or a hash of a folder's files.

    A cached model stays at its commit, so a new upload to the hub invalidates nothing.
    """
    if Path(model).is_dir():
        if not (Path(model) / "config.json").is_file():
            raise InputError("the folder holds no model: it has no config.json", model)
        files = filter(Path.is_file, Path(model).iterdir())
        # A file copied over another may keep its mtime, but never its ctime.
        stamps = frozenset((stamp(file), file.stat().st_ctime_ns) for file in files)
        return _folder_digest(Path(model).absolute(), stamps)
    try:
        return hub_file(model, "config.json").parent.name
    except (OSError, ValueError, EntryNotFoundError) as error:
        raise InputError(f"the model {model!r} is not a folder, and {not_given(error)}") from error


@lru_cache
def _folder_digest(folder: Path, stamps: object) -> str:
    """`stamps` is only a cache key, so that changed files are hashed again."""
    return digest_files(folder, folder.iterdir())


def file_of(model: str | Path, name: str) -> Path | None:
    """One of a model's files, at its revision, or None if it is not to be had."""
    if Path(model).is_dir():
        return file if (file := Path(model) / name).is_file() else None
    revision = revision_of(str(model))
    try:
        return hub_file(str(model), name, revision)
    except Exception:  # a download fails in many ways; `from_pretrained` then tries, and says why
        return None


def hub_file(model: str, name: str, revision: str | None = None) -> Path:
    """A model's file from the hub. A cached one needs no network request."""
    file = try_to_load_from_cache(model, name, revision=revision)
    return Path(file if isinstance(file, str) else hf_hub_download(model, name, revision=revision))


def not_given(error: Exception) -> str:
    """For a message about a download that failed."""
    return f"Hugging Face did not give it ({str(error).strip().splitlines()[0]})"


def from_pretrained(loader: str, model: str | Path, **options: Any) -> Any:
    """What one of the `Auto` classes of `transformers` makes of a model."""
    revision = None if Path(model).is_dir() else revision_of(str(model))
    with loading(model), quiet_transformers() as transformers:
        return getattr(transformers, loader).from_pretrained(
            str(model), revision=revision, **options
        )


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """The package, without its warnings and progress bars until the block ends."""
    import transformers  # seconds, so only when needed

    logging = transformers.logging
    with _quiet:
        level = logging.get_verbosity()
        hook = logging.set_tqdm_hook(lambda bar, args, more: bar(*args, **more | {"disable": True}))
        logging.set_verbosity_error()
        try:
            yield transformers
        finally:
            logging.set_verbosity(level)
            logging.set_tqdm_hook(hook)


@contextmanager
def loading(model: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"the model cannot be loaded ({error})", str(model)) from error
