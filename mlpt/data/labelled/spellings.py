"""One spelling for each label, however it was typed in different rows and files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_WHOLE_NUMBER = re.compile(r"\+?(?P<sign>-?)0*(?P<digits>\d+)(?:\.0+|,00?)?")
_WITH_POINT = re.compile(r"[-+]?\d+(?:\.0+|,00?)")
_LIST_OF_NUMBERS = re.compile(r"\d+,[\d,]*[1-9][\d,]*")
_INNER_GAP = re.compile(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])")
# In other tag sets, such as Prague's `Vb` and `VB`, case may be all that tells two tags apart.
_CASELESS_TAG = re.compile(r"o|[biesul]-.+|[^\W\d_]{3,}|\d+(?:\.0+)?", re.IGNORECASE)


def class_key(label: str) -> str:
    """Equal for `Spam`, `spam.` and `SPAM`, for `not spam` and `not_spam`, and for `1` and `1.0`."""
    text = unicodedata.normalize("NFKC", label).casefold().replace("−", "-").rstrip(".") or label
    if number := _WHOLE_NUMBER.fullmatch(text):
        return number["sign"] + number["digits"]
    return _INNER_GAP.sub(" ", text)


def usual_spellings(labels: Iterable[str], are_tags: bool) -> dict[str, str]:
    """For each label, the most frequent of those that mean the same. `1.0` is always `1`."""
    counts = Counter(labels)
    has_lists = any(_LIST_OF_NUMBERS.fullmatch(label) for label in counts)  # then `1,0` is not the number 1

    def is_exact(label: str) -> bool:
        return not _CASELESS_TAG.fullmatch(label) if are_tags else has_lists and "," in label

    keys = {label: label if is_exact(label) else class_key(label) for label in counts}
    usual: dict[str, str] = {}
    for label, _ in counts.most_common():
        usual.setdefault(keys[label], keys[label] if _WITH_POINT.fullmatch(label) else label)
    return {label: usual[key] for label, key in keys.items()}
