"""Multilingual pretraining, fine-tuning and translation."""

from mlpt.api import LoadedModel, load
from mlpt.support.errors import UserError

__version__ = "0.2.0.dev0"
__all__ = ["LoadedModel", "UserError", "load"]
