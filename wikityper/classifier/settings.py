"""How the classifier is built and trained, and how it decides."""

from typing import Literal

from pydantic import Field, PositiveInt, ValidatorFunctionWrapHandler, field_validator

from wikityper.common.settings import Settings


class TrainSettings(Settings):
    validation_share: float = Field(default=0.1, ge=0, le=0.5)
    max_per_type: PositiveInt = 20_000
    fusion: Literal["paths", "concatenate"] = "paths"
    hidden: PositiveInt = 512
    activation: Literal["gelu", "tanh"] = "gelu"
    output: Literal["softmax", "sigmoid"] = "softmax"
    aspect_dropout: float = Field(default=0.15, ge=0, lt=1)
    max_terms: PositiveInt = 250_000
    max_epochs: PositiveInt = 30
    members: PositiveInt = 1
    use_validation: bool = True


class CascadeSettings(Settings):
    enabled: bool = True
    max_loss: float = Field(default=0.2, ge=0, le=100)  # points of F1


class DecideSettings(Settings):
    rule: Literal["tuned", "pairs", "half", "concept", "union"] = "tuned"
    precision: float = Field(default=0, ge=0, le=100)
    favour_rare: float = Field(default=0.25, ge=0, le=1)
    unfamiliar: float = Field(default=0.01, ge=0, le=0.5)
    sure: float = Field(default=0.9, gt=0.5, le=1)
    pool_entities: bool = True

    @field_validator("precision", mode="wrap")
    @classmethod
    def _in_percent(cls, value: object, parse: ValidatorFunctionWrapHandler) -> float:
        """95, "95%" and 0.95 all mean 95%: nobody asks for under one percent."""
        number: float = parse(value.removesuffix("%") if isinstance(value, str) else value)
        return 100 * number if number < 1 else number
