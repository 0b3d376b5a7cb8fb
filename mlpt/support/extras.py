"""Libraries that mlpt needs only for exports and `hf:` models."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from mlpt.support.errors import UserError


def import_extra(name: str) -> Any:
    if find_spec(name) is None:
        raise UserError(
            f"This needs {name}. In your clone of mlpt, run: pip install -e '.[{name}]'. "
            f"Without a clone: pip install {name}"
        )
    return import_module(name)
