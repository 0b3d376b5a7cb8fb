"""The rules that judge a row by itself. Each cell gets a fate: kept, or the reason why not."""

import html
import re
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from mlpt.text.scripts import is_dense

MAX_LENGTH_RATIO = 3
_LENGTH_SLACK = 15  # added to both lengths, since "UK" may rightly become five words
_SHORTEST_COPY_WORDS, _SHORTEST_COPY_SIZE = 3, 40  # names and dates are rightly the same in many languages

_BLOCK_TAGS = "br|p|div|li|ul|ol|table|tbody|tr|td|th|h[1-6]|hr|html|head|body|title|blockquote|section|article"
_INLINE_TAGS = "a|b|i|u|em|strong|span|font|img|sub|sup|small|code|abbr|cite|meta|link"
_BLOCK = re.compile(rf"</?(?:{_BLOCK_TAGS})(?:\s[^<>]*)?/?>", re.IGNORECASE)
_INLINE = re.compile(rf"</?(?:{_INLINE_TAGS})(?:\s[^<>]*)?/?>|<!--[^<>]*-->", re.IGNORECASE)
_SCRIPT = re.compile(r"<(script|style)\b[^<>]*>(?:[^<]|<(?!/?\1))*+</\1>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}\d{0,2}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});")


class Fate(IntEnum):
    KEPT = 0
    EMPTY = 1
    COPY = 2
    LENGTH_RATIO = 3
    DUPLICATE = 4
    OVERLAP = 5
    TOO_LONG = 6


def strip_html(text: str) -> str:
    """Remove HTML's own tags and resolve its entities. `a < b` and `<mask>` stay."""
    text = _INLINE.sub("", _BLOCK.sub(" ", _SCRIPT.sub(" ", text)))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def has_markup(text: str) -> bool:
    return ("<" in text or "&" in text) and strip_html(text) != text


def sizes_of(texts: Sequence[str], language: str) -> np.ndarray:
    """Lengths that compare across scripts: characters, but UTF-8 bytes for Chinese, Japanese and Korean."""
    return np.fromiter(map(len, map(str.encode, texts) if is_dense(language) else texts), np.int64, len(texts))


def judge(columns: Sequence[Sequence[str]], sizes: np.ndarray, hashes: np.ndarray, clean: bool) -> np.ndarray:
    """The fate of each cell. `sizes`, `hashes` and the result are [rows, columns]."""
    fates = np.where(sizes == 0, Fate.EMPTY, Fate.KEPT).astype(np.uint8)
    settle(fates, Fate.EMPTY)
    if len(columns) == 1 or not clean:
        return fates
    copies = (hashes == hashes[:, :1]) & (fates == Fate.KEPT)
    copies[:, 0] = False
    for row in np.flatnonzero(copies.any(1)).tolist():
        words = sum(any(map(str.isalpha, word)) for word in columns[0][row].split())
        copies[row] &= words >= _SHORTEST_COPY_WORDS or sizes[row].max() >= _SHORTEST_COPY_SIZE
    drop(fates, copies, Fate.COPY)
    padded = np.ma.masked_array(sizes + _LENGTH_SLACK, sizes == 0)
    usual = padded[:, ::-1] if len(columns) == 2 else np.ma.median(padded, axis=1, keepdims=True)
    extreme = np.ma.maximum(padded / usual, usual / padded) > MAX_LENGTH_RATIO
    drop(fates, extreme.filled(False), Fate.LENGTH_RATIO)
    return fates


def drop(fates: np.ndarray, cells: np.ndarray, reason: Fate) -> None:
    """Give `reason` to those of `cells` that are still kept."""
    fates[cells & (fates == Fate.KEPT)] = reason
    settle(fates, reason)


def settle(fates: np.ndarray, reason: Fate) -> None:
    """A sentence whose last translation is gone goes too."""
    if fates.shape[1] > 1:
        kept = fates == Fate.KEPT
        fates[kept & (kept.sum(1, keepdims=True) < 2)] = reason
