"""Failures that the user can mend, as opposed to bugs."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Shown as one message with no traceback. It names the file, line or key, and the remedy."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to the right one, or lists them all."""
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(choices)}."


def explained(error: Exception) -> str:
    """A file's error names the file, without its number."""
    return f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)
