"""Pretrained models, named by a Hugging Face name or a folder."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError

from wikityper.common.errors import InputError
from wikityper.common.hashing import digest_files


def revision_of(model: str) -> str:
    """The commit of a hub model, or a hash of a folder's files.

    A cached model stays at its commit, so a new upload to the hub invalidates nothing.
    """
    if Path(model).is_dir():
        if not (Path(model) / "config.json").is_file():
            raise InputError("the folder holds no model: it has no config.json", model)
        return digest_files(Path(model), Path(model).iterdir())
    try:
        config = try_to_load_from_cache(model, "config.json")
        if not isinstance(config, str):
            config = hf_hub_download(model, "config.json")
    except (OSError, ValueError, EntryNotFoundError) as error:
        raise InputError(
            f"the model {model!r} is not a folder, and Hugging Face did not give it "
            f"({str(error).strip().splitlines()[0]})"
        ) from error
    return Path(config).parent.name
