"""Fills the templates. Whatever comes from a user's files is escaped, so it stays text."""

import re
import unicodedata
from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined

_FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("mlpt.evaluation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["direction"] = direction
    return _FORBIDDEN_IN_XML.sub("\ufffd", environment.get_template(template).render(values))


def direction(text: str) -> str:
    """That of most words. A browser's `auto` goes by the first letter, which may belong to a Latin name."""
    firsts = (next(filter(str.isalpha, word), " ") for word in text.split())
    kinds = Counter(map(unicodedata.bidirectional, firsts))
    return "rtl" if kinds["R"] + kinds["AL"] >= max(1, kinds["L"]) else "ltr"
