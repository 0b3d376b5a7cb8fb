"""Multilingual pretraining, fine-tuning and translation."""

from mlpt.api import LoadedModel, load
from mlpt.errors import UserError

__all__ = ["LoadedModel", "UserError", "load"]
