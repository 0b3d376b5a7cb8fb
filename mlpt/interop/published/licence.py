"""Whose model `hf:NAME` is, and under which terms."""

import re
from pathlib import Path

import yaml

from mlpt.interop.hub import hub_files, public_name
from mlpt.support.origin import Origin

_CARD, _LICENCE_FILES = "README.md", "LICEN[CS]E*"


def origin_of(spec: str, model_type: str) -> Origin:
    folder, name = hub_files(spec, _CARD, _LICENCE_FILES), public_name(spec)
    card = _metadata(folder / _CARD)
    named = card.get("license_name") or card.get("license")  # the first stands beside "license: other"
    licence = ", ".join(map(str, named if isinstance(named, list) else [named])) if named else None
    texts = [_text(path) for path in sorted(folder.glob(_LICENCE_FILES)) if path.is_file()]
    return Origin(name=name, model_type=model_type, licence=licence, licence_text="\n\n".join(texts) or None)


def _metadata(card: Path) -> dict[str, object]:
    """The YAML between the two lines of dashes at its top."""
    before, *parts = re.split(r"(?m)^---[ \t]*$", _text(card) if card.is_file() else "", maxsplit=2)
    try:
        found = yaml.safe_load(parts[0]) if len(parts) == 2 and not before.strip() else None
    except yaml.YAMLError:
        found = None
    return found if isinstance(found, dict) else {}


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
