"""The only changes that mlpt makes to text, and the key by which two texts count as the same."""

__lazy_modules__ = ["numpy"]

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, partial
from itertools import batched

import numpy as np

# Soft hyphens, zero-width spaces, and marks of direction.
_UNSEEN = "\u00ad\u034f\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
# The blocks from Arabic to Myanmar, Khmer, Mongolian, Arabic's other forms, Adlam, and emoji: a joiner spells there.
_JOINING = "\u0600-\u109f\u1780-\u18af\u2190-\u2bff\ufb50-\ufefc\U0001e900-\U0001e95f\U0001f000-\U0001faff"
_STRAY = re.compile(f"[{_UNSEEN}]|[\u200c\u200d](?<![{_JOINING}].)(?![{_JOINING}])")

# Flags above a character's code. A gap is left out of a key, but for a sign that stands before a number.
_DIGIT, _GAP, _SIGN = 1 << 24, 1 << 25, 1 << 26
# A capital with a mark after it may compose otherwise in lower case. An odd character folds otherwise than its entry.
_CAPITAL, _MARK, _ODD = 1 << 21, 1 << 22, 1 << 23
_CODE = _CAPITAL - 1
_SIGNS = {"-": "-", "\u2212": "-", "\u2013": "-", ".": "."}
_MEANINGFUL_PUNCTUATION = "%‰٪"
# Accents and letters that are typed as apostrophes, Arabic's stretching stroke, and selectors of an emoji's style.
_OTHER_GAPS = "`´ʻʼـ\u034f\ufe0e\ufe0f"
_KEY_BATCH = 500  # texts, whose arrays then stay in the processor's cache
_composed = partial(unicodedata.normalize, "NFC")


def normalize(text: str) -> str:
    """NFC, with each run of white space as one space and none at the ends."""
    return _composed(text.strip() if _is_tidy(text) else " ".join(text.split()))


def normalize_all(texts: list[str]) -> list[str]:
    """`normalize` for a few dozen texts. Their white space is mostly in order, which is quick to see."""
    return [*map(_composed if _is_tidy(" ".join(["", *texts, ""])) else normalize, texts)]


def _is_tidy(text: str) -> bool:
    return text.isprintable() and "  " not in text


def visible(text: str) -> str:
    """Without the invisible characters that belong to no spelling."""
    return text if text.isascii() else _STRAY.sub("", text)


def is_encodable(text: str) -> bool:
    """Python turns an argument's bytes that are not UTF-8 into lone surrogates, which no tokeniser takes."""
    return not re.search("[\ud800-\udfff]", text)


def on_one_line(text: str) -> str:
    """For a message or a row of output: a file's name may hold line breaks, tabs and bytes that are not UTF-8."""
    return re.sub("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def matching_key(text: str) -> str:
    """Equal for texts that differ only in letter case, width, spacing and punctuation.

    Accents, vowel signs, tone marks and symbols count. So do a break inside a number (1.5 and 15) and a minus sign.
    A text of punctuation alone keeps it. Stored data and models hold hashes of this key, so it must not change.
    """
    return matching_keys([text])[0]


def matching_keys(texts: Iterable[str]) -> list[str]:
    """The `matching_key` of each text, many times as fast as one by one."""
    keys: list[str] = []
    for batch in batched(texts, _KEY_BATCH):
        folded = [text.replace("\n", " ") for text in map(_composed, map(str.casefold, batch))]
        lines = "\n".join(["", *folded]).replace("i\u0307", "i")  # from Turkish İ
        bare = _without_gaps(_entries(lines)).split("\n")[1:]
        keys += [key or "".join(visible(text).split()) for key, text in zip(bare, folded, strict=True)]
    return keys


def keys_of_normalized(texts: Iterable[str]) -> list[bytes]:
    """The same keys in UTF-8, and faster: the entries alone fold the case of most normalised text."""
    keys: list[bytes] = []
    for batch in batched(texts, _KEY_BATCH):
        entries = _entries("\n".join(["", *batch]))
        suspects = np.flatnonzero((entries & (_MARK | _ODD)) > 0)
        suspects = suspects[(entries[suspects] & _ODD | entries[suspects - 1] & _CAPITAL) > 0]
        ends = (np.fromiter(map(len, batch), np.int64, len(batch)) + 1).cumsum()
        bare = _without_gaps(entries).encode().split(b"\n")[1:]
        others = [*{*ends.searchsorted(suspects, "right").tolist(), *(at for at, key in enumerate(bare) if not key)}]
        for at, key in zip(others, matching_keys(batch[at] for at in others), strict=True):
            bare[at] = key.encode()
        keys += bare
    return keys


def _entries(lines: str) -> np.ndarray:
    codes, table = np.frombuffer(lines.encode("utf-32-le", "surrogatepass"), np.uint32), _key_table()
    entries = table.take(codes)
    if not entries.all():
        unseen = np.unique(codes[entries == 0])
        table[unseen] = [_key_entry(chr(code)) for code in unseen.tolist()]
        entries = table.take(codes)
    return entries


def _without_gaps(entries: np.ndarray) -> str:
    """Of lines that each start with a line feed."""
    kept = entries < _GAP
    digits = np.flatnonzero(kept & (entries >= _DIGIT))
    if len(digits):
        signs = digits[entries[digits - 1] >= _SIGN] - 1
        kept[signs[~kept[signs - 1] | (entries[signs - 1] == ord("\n"))]] = True
        only_gaps_follow = ~np.logical_or.reduceat(entries < _DIGIT, digits)[:-1] & (np.diff(digits) > 1)
        breaks = digits[1:][only_gaps_follow] - 1
        entries[breaks], kept[breaks] = ord("."), True
    return (entries.compress(kept) & _CODE).tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _key_table() -> np.ndarray:
    """For each character its `_key_entry`, or 0 until it is first met."""
    return np.zeros(0x110000, np.uint32)


def _key_entry(character: str) -> int:
    entry, folded = _folded_entry(character), _composed(character.casefold())
    is_odd = len(folded) > 1 or _folded_entry(folded) != entry or character in "\u0307\u0345"
    is_mark = unicodedata.category(character).startswith("M")
    return entry | _CAPITAL * (folded != character) | _MARK * is_mark | _ODD * is_odd


def _folded_entry(character: str) -> int:
    if character == "\n":
        return ord(character)
    plain = unicodedata.normalize("NFKC", character).casefold().replace("ı", "i")  # both have the capital I
    if len(plain) > 1 or unicodedata.category(character) == "No":  # 10² is not 102
        plain = character
    category = unicodedata.category(plain)
    if plain in _SIGNS:
        return _SIGN | ord(_SIGNS[plain])
    if (
        plain in _OTHER_GAPS
        or category in ("Cc", "Cf")
        or (category[0] in "PZ" and plain not in _MEANINGFUL_PUNCTUATION)
    ):
        return _GAP
    return _DIGIT * (category == "Nd") | ord(plain)
