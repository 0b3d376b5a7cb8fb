"""The only changes that mlpt makes to text."""

import re
import unicodedata


def normalize(text: str) -> str:
    """NFC, with each run of white space as one space and none at the ends."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def is_encodable(text: str) -> bool:
    """Python turns an argument's bytes that are not UTF-8 into lone surrogates, which no tokeniser takes."""
    return not re.search("[\ud800-\udfff]", text)


def on_one_line(text: str) -> str:
    """For a message or a row of output: a file's name may hold line breaks, tabs and bytes that are not UTF-8."""
    return re.sub("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
