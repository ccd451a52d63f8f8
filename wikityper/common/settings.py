"""The base of every group of settings."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Typed, immutable and strict about names. A `Path` field names one of the user's files."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def files(self) -> dict[str, Path]:
        return {name: value for name, value in self if isinstance(value, Path)}
