"""Finds train, dev or test in the name of a file or a sheet."""

import re

SPLIT = re.compile(
    r"(?<![a-z])(?:(?P<train>train(ing)?)|(?P<dev>(news)?dev|val|valid|validation)|(?P<test>(news|dev)?test|tst))"
    r"(?:set)?(?![a-z])"
)


def split_of_name(name: str) -> str | None:
    match = SPLIT.search(name.lower())
    return match.lastgroup if match else None
