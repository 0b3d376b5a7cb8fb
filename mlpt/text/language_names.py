"""Finds the language that a file name or a column title states, without taking everyday words for codes."""

import pickle
import re
from functools import cache
from itertools import product, takewhile
from pathlib import Path
from string import ascii_lowercase

from babel import Locale, localedata

from mlpt.support.errors import UserError
from mlpt.text.languages import canonical
from mlpt.text.normalize import normalize

# Most of these are also ISO 639-3 codes. Whoever means the language writes LANG=FILE.
_FILE_WORDS = re.compile(
    r"\d+|all|bak\d|bin|bpe|clean|csv|dat|data|deduped|detok|dev|devtest|doc|eval|hyp|ids|idx|json|jsonl|key|lc|len|log"
    r"|mono|mt\d|new|norm|num|old|org|out|parquet|pos|raw|ref|row|seg|set|sgm|sgml|shuf|shuffled|spm|src|sub|tag|tc"
    r"|test|text|tgt|tmp|tok|top|train|trg|trn|tst|tsv|txt|uid|url|val|valid|web|xlsx|xml"
    r"|ass|bz2|conll|conllu|gz|htm|html|md|docx|ndjson|srt|tar|tgz|tmx|utf8?|vtt|xlf|xz|zip|zst"
)
_CODE = re.compile(r"(?P<language>[a-z]{2,3})([-_][a-z]{4})?([-_](?P<region>[a-z]{2}|\d{3}))?", re.IGNORECASE)
_TITLE = re.compile(r"(?P<name>[^()]+?)( (text|sentences?|translations?))?( ?\((?P<variety>[^()]+)\))?")
_LONGEST_TITLE = 50
_PIECE = re.compile(r"(?P<stem>x|.*?\.)(?P<suffix>[a-z]{2})(?P<compression>\.(gz|xz|bz2|zst))?", re.DOTALL)
_PIECE_SUFFIXES = tuple(map("".join, product(ascii_lowercase, repeat=2)))
_CC100_SUFFIXES = {"_rom": "-Latn", "_zaw": "-Qaag"}  # romanised text, and Burmese in the Zawgyi encoding


def language_of_name(name: str, varieties: tuple[str, ...] = ()) -> str | None:
    """The language of `train.de`, `sw.txt` or `news.2020.cs.shuffled`. None for `train.src` or `train.en-de`."""
    words = [word for word in name.split(".") if not _FILE_WORDS.fullmatch(word.lower())]
    return _language_of_code(words[-1], varieties) if words else None


def language_of_path(path: Path, varieties: tuple[str, ...] = ()) -> str | None:
    """As `language_of_name`, but the `aa`, `ab`, ... that `split` appends are not Afar, Abkhaz and so on."""
    piece = _PIECE.fullmatch(path.name)
    name = piece["stem"].removesuffix(".") if piece and _is_piece(path, piece) else path.name
    return language_of_name(name, varieties)


def language_of_title(title: str, varieties: tuple[str, ...] = ()) -> str | None:
    """The language of a column called `de`, `SWH_Latn` or `German`."""
    title = title.strip()
    if _FILE_WORDS.fullmatch(title.lower()):
        return None
    named = _codes_by_name("languages").get(title.casefold(), "")
    return _language_of_code(title, varieties) or _language_of_code(named, varieties)


def language_of_loose_title(title: str, varieties: tuple[str, ...] = ()) -> str | None:
    """The language of a column called `Deutsch`, `German text` or `Serbian (Latin)`."""
    if len(title) > _LONGEST_TITLE or not (match := _TITLE.fullmatch(normalize(title).casefold())):
        return None
    code = _codes_by_name("languages").get(match["name"]) or _codes_by_own_name().get(match["name"], "")
    if variety := match["variety"]:
        code += f"-{_codes_by_name('scripts').get(variety) or _codes_by_name('territories').get(variety, '')}"
    return _language_of_code(code, varieties)


def is_well_known(language: str) -> bool:
    """Whether CLDR names the language. Nearly half of all three-letter words are the code of some other one."""
    return language.partition("-")[0] in Locale("en").languages


def _is_piece(path: Path, name: re.Match[str]) -> bool:
    """Pieces run from `aa` without a gap. A translation beside them, such as `train.en`, makes them languages."""

    def exists(suffix: str) -> bool:
        return path.with_name(f"{name['stem']}{suffix}{name['compression'] or ''}").exists()

    run = {"aa", "ab", *takewhile(exists, _PIECE_SUFFIXES)}
    others = (suffix for suffix in _PIECE_SUFFIXES if suffix not in run and is_well_known(suffix))
    return name["suffix"] in run and not any(map(exists, others))


def _language_of_code(word: str, varieties: tuple[str, ...]) -> str | None:
    for suffix, script in _CC100_SUFFIXES.items():
        word = word.replace(suffix, script)
    if not (match := _CODE.fullmatch(word)):
        return None
    try:
        language, region = canonical(word, varieties), match["region"] or ""
    except UserError:
        return None
    # `en-de` is more likely a pair than English in Germany.
    is_pair = region.islower() and is_well_known(region) and language not in varieties
    return None if is_pair else language


@cache
def _codes_by_name(kind: str) -> dict[str, str]:
    return {name.casefold(): code for code, name in getattr(Locale("en"), kind).items()}


@cache
def _codes_by_own_name() -> dict[str, str]:
    codes = {}
    for code in sorted(code for code in localedata.locale_identifiers() if "_" not in code):
        # Babel's own loader would keep all of these files in memory.
        data = pickle.loads(Path(localedata.resolve_locale_filename(code)).read_bytes())
        if name := data.get("languages", {}).get(code):
            codes[normalize(name).casefold()] = code
    return codes
