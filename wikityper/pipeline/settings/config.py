"""The typed settings of a run."""

from inspect import get_annotations
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, ValidationError, field_validator

from wikityper.classifier.adapter import BASE, LEXICAL
from wikityper.classifier.settings import CascadeSettings, DecideSettings, TrainSettings
from wikityper.common.errors import InputError, did_you_mean
from wikityper.common.settings import Settings
from wikityper.corpus.derive.settings import DeriveSettings
from wikityper.corpus.download.settings import DownloadSettings
from wikityper.extractors.registry import all_aspects, extractor_type
from wikityper.extractors.runtime import Precision
from wikityper.pipeline.settings.cluster import RaySettings
from wikityper.pipeline.settings.recipes import RECIPES, UNION_MEMBERS, aspects_with_inputs
from wikityper.store.store import StoreSettings

FILE_LISTS = ("dump", "labels", "test_labels", "pictures", "triples", "ids")


class General(Settings):
    dump: list[Path] = Field([])
    labels: list[Path] = Field([])
    test_labels: list[Path] = Field([])
    pictures: list[Path] = Field([])
    triples: list[Path] = Field([])
    ids: list[Path] = Field([])
    wiki: str | None = Field(None, pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")
    taxonomy: str = "ene"
    recipe: Literal["fast", "best", "ousia", "uomfj"] = "fast"
    aspects: list[str] = Field([])
    limit: NonNegativeInt = 0
    allow_partial: bool = False
    seed: int = Field(0, ge=0, lt=2**30)
    device: str = "auto"
    precision: Precision = "auto"
    branches: NonNegativeInt = 0  # how many run at once; 0 is one for every two cores

    @field_validator(*FILE_LISTS, mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("aspects", mode="before")
    @classmethod
    def _comma_separated(cls, value: object) -> object:
        return value.replace(",", " ").lower().split() if isinstance(value, str) else value


class Config(General):
    """Everything, with the recipe's defaults filled in."""

    download: DownloadSettings
    derive: DeriveSettings
    store: StoreSettings
    ray: RaySettings
    train: TrainSettings
    decide: DecideSettings
    cascade: CascadeSettings
    extractors: dict[str, Settings]  # of `aspects` and of those a run adds, cheapest first


_GROUPS: dict[str, type[Settings]] = {
    name: kind for name, kind in get_annotations(Config).items() if name != "extractors"
}


def build_config(values: dict[str, Any], source: Path | None = None) -> Config:
    """From nested values such as wikityper.toml holds. `source` is named in errors."""
    sections = {key: value for key, value in values.items() if isinstance(value, dict)}
    plain = {key: value for key, value in values.items() if key not in sections}
    general = validate(None, plain, source)
    recipe = RECIPES[general["recipe"]]
    names = general["aspects"] or recipe.get("aspects") or aspects_with_inputs(values)
    for name in names:
        extractor_type(name)
    general["aspects"] = names
    if not general["labels"]:
        names = [*names, BASE, LEXICAL]  # the adapter reads these, and needs no labels
    merged = {
        name: recipe.get(name, {}) | sections.get(name, {})
        for name in (*_GROUPS, *names, *sections)
    }
    if merged["decide"].get("rule") == "union":
        merged["train"].setdefault("members", UNION_MEMBERS)
    if merged.get("links", {}).get("vectors") and "train" not in sections["links"]:
        merged["links"].pop("train", None)  # published vectors take the place of the recipe's
    groups: dict[str, Any] = {
        name: group_type(name)(**validate(name, merged[name], source)) for name in merged
    }
    return Config(
        **general,
        **{name: groups[name] for name in _GROUPS},
        extractors={name: groups[name] for name in all_aspects() if name in names},
    )


def group_type(section: str | None, source: Path | None = None) -> type[Settings]:
    if section is None:
        return General
    if section in all_aspects():
        return extractor_type(section).settings_type
    if section not in _GROUPS:
        hint = did_you_mean(section, [*_GROUPS, *all_aspects()])
        raise InputError(f"there is no group of settings {section!r}{hint}", source)
    return _GROUPS[section]


def validate(section: str | None, values: dict[str, Any], source: Path | None) -> dict[str, Any]:
    """All of a group's settings, typed."""
    kind = group_type(section, source)
    prefix = f"{section}." if section else ""
    try:
        return dict(kind(**values))
    except ValidationError as error:
        fault = error.errors()[0]
        key = prefix + str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            known = [prefix + name for name in kind.model_fields]
            hint = did_you_mean(key, known) or f"; there are {', '.join(known)}"
            raise InputError(f"there is no setting {key!r}{hint}", source) from None
        cause = f"setting {key!r} cannot be {fault['input']!r}: {fault['msg']}"
        raise InputError(cause, source) from None
