"""YAML as users write it. PyYAML alone keeps the last of two equal keys, and recurses without limit."""

from typing import Any

import yaml

from mlpt.support.errors import UserError

MAX_DEPTH = 32
MAX_VALUES = 1_000_000  # with aliases written out


def parse_yaml(text: str | bytes, origin: str, *, as_strings: bool = False) -> Any:
    """The value of one document. `as_strings` leaves each scalar as typed, so Norwegian's `no` is not false."""
    try:
        _check_structure(text, origin)
        return yaml.load(text, yaml.BaseLoader if as_strings else yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        place = f", at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin} is not valid YAML{place}: {error.problem}.") from None
    # PyYAML lets the errors of its conversions through: `2024-13-45`, `!!bool maybe`, `!!timestamp soon`.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise UserError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


class _Value:
    """A scalar, list or mapping, measured as it would be with its aliases written out."""

    def __init__(self, event: yaml.NodeEvent) -> None:
        self.anchor = event.anchor
        self.scalar = event.value if isinstance(event, yaml.ScalarEvent) else None
        self.is_mapping = isinstance(event, yaml.MappingStartEvent)
        self.depth, self.size = int(self.scalar is None), 1
        self._members = 0
        self._key_lines: dict[str, int] = {}

    def add(self, member: "_Value", line: int, origin: str) -> None:
        if self.is_mapping and self._members % 2 == 0 and member.scalar is not None:
            if first := self._key_lines.get(member.scalar):
                raise UserError(
                    f"{origin}, line {line}: the key '{member.scalar}' is given twice, first on line {first}. "
                    "Put all that belongs to it under one."
                )
            self._key_lines[member.scalar] = line
        self._members += 1
        self.depth, self.size = max(self.depth, member.depth + 1), self.size + member.size
        if self.size > MAX_VALUES:
            raise UserError(f"{origin}, line {line}: over the limit of {MAX_VALUES:,} values, aliases included.")


def _check_structure(text: str | bytes, origin: str) -> None:
    """Works on the parser's events, which come without recursion and before any value is built."""
    unfinished: list[_Value] = []
    anchored: dict[str | None, _Value] = {}
    for event in yaml.parse(text, yaml.BaseLoader):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.CollectionEndEvent):
            value = unfinished.pop()
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise UserError(f"{origin}, line {line}: *{event.anchor} names no value that ends before it.")
            value = anchored[event.anchor]
        elif isinstance(event, yaml.NodeEvent):
            value = _Value(event)
        else:
            continue
        if len(unfinished) + value.depth > MAX_DEPTH:
            raise UserError(f"{origin}, line {line}: nested deeper than the limit of {MAX_DEPTH} levels.")
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append(value)
            continue
        anchored[value.anchor] = value
        if unfinished:
            unfinished[-1].add(value, line, origin)
