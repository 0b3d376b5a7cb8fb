"""Nested dataclasses of arrays and numbers as compressed bytes, with no pickle."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np


def pack(value: Any) -> bytes:
    with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in _arrays(value, ""):
            with archive.open(name, "w") as file:
                np.save(file, array)
    return buffer.getvalue()


def unpack[T](kind: type[T], packed: bytes) -> T:
    with np.load(BytesIO(packed)) as arrays:
        return _built(kind, arrays, "")


def _arrays(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _arrays(getattr(value, field.name), f"{name}.{field.name}")
    else:
        yield name, value


def _built(kind: Any, arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(*(_built(field.type, arrays, f"{name}.{field.name}") for field in fields(kind)))
    return arrays[name][()]
