"""How a run starts from the base model: rules, descriptions, and the pages it adapts on."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from wikityper.common.settings import Settings


class DeriveSettings(Settings):
    when: Literal["unlabelled", "always", "never"] = "always"  # rules give hints
    rules: Path | None = None  # takes the place of the table that ships for ENE v8
    sample: int = Field(20_000, ge=1, le=200_000)  # how many articles the model adapts on
    model: str | None = None  # the sentence model that matches a taxonomy's words to ENE's

    def applies(self, has_labels: bool) -> bool:
        return self.when == "always" or (self.when == "unlabelled" and not has_labels)
