"""A command's flags are the keywords of its workflow."""

from argparse import Namespace
from typing import Any


def keywords(arguments: Namespace, *own: str) -> dict[str, Any]:
    """`own` names the flags that the command deals with itself."""
    return {name: value for name, value in vars(arguments).items() if name not in ("run", *own)}
