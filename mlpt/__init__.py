"""Multilingual pretraining, fine-tuning and translation."""

from importlib import import_module
from types import ModuleType

from mlpt.api import LoadedModel, load
from mlpt.support.errors import UserError

__version__ = "0.2.0.dev0"
__all__ = ["LoadedModel", "UserError", "load"]


def __getattr__(name: str) -> ModuleType:
    """`mlpt.workflows` needs no import of its own, and costs nothing until it is used."""
    if name == "workflows":
        return import_module("mlpt.workflows")
    raise AttributeError(f"module 'mlpt' has no attribute {name!r}")
