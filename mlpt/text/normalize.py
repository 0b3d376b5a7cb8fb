"""The only changes that mlpt makes to text."""

import unicodedata


def normalize(text: str) -> str:
    """NFC, with each run of white space as one space and none at the ends."""
    return unicodedata.normalize("NFC", " ".join(text.split()))
