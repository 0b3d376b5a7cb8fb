"""The only changes that mlpt makes to text."""

import re
import unicodedata


def normalize(text: str) -> str:
    """NFC, with each run of white space as one space and none at the ends."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def is_encodable(text: str) -> bool:
    """Python turns an argument's bytes that are not UTF-8 into lone surrogates, which no tokeniser takes."""
    return not re.search("[\ud800-\udfff]", text)
