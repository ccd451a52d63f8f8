"""Fine-grained entity types for every article of a Wikipedia."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wikityper.app.api import Outputs, Typer, load, open_workspace, run
    from wikityper.common.errors import InputError
    from wikityper.pipeline.model.documents import Document, Result, Type

__all__ = [
    "Document",
    "InputError",
    "Outputs",
    "Result",
    "Type",
    "Typer",
    "load",
    "open_workspace",
    "run",
]
_ELSEWHERE = {"Type": "pipeline.model.documents"}


def __getattr__(name: str) -> Any:
    """On first use, since every command imports this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"wikityper.{_ELSEWHERE.get(name, 'app.api')}"), name)
