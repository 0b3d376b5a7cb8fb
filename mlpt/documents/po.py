"""Gettext catalogues. Empty translations are filled in and marked fuzzy; all other entries stay as they are."""

__lazy_modules__ = ["babel.core", "babel.messages.plurals"]

import gettext
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from babel.core import UnknownLocaleError
from babel.messages.plurals import get_plural

from mlpt.documents.files import Text
from mlpt.documents.spans import Job, Passage, Span, is_same_language, segment_of, translated, written
from mlpt.documents.strings import escaping, string_spans
from mlpt.support.errors import UserError

_LINE = re.compile(r'\s*+(msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?)?\s*"((?:[^"\\]|\\.)*+)"\s*')
_ESCAPES = dict(zip('ntrabfv"\\', '\n\t\r\a\b\f\v"\\', strict=True))
_SPELLED = str.maketrans({character: f"\\{letter}" for letter, character in _ESCAPES.items()})
_PERCENT = (
    r"%(?:\d+\$|\(\w+\)|<[a-z_]+>|(?<!\d%) )?[-+#0']*+(?:\d+|\*)?(?:\.(?:\d+|\*))?"
    r"(?:<\w+>|\{\w+\}|(?:hh|ll|[hlLqjzt])?[a-zA-Z@%])"
)
_BRACES = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*\}"
# The directives of the languages that `_PERCENT` does not serve, by their flags.
_DIRECTIVES = {
    "brace|csharp|java-f|rust": _BRACES,
    "qt|kde": r"%L?(?:\d\d?|n)",
    "^sh-": r"\$(?:\w+|\{\w+\})",
    "^lisp|scheme": r"~[\d,:@]*+.",
}
_UNNUMBERED = re.compile(r"%(?![%({]|<[a-z_]+>|\d+\$|L?(?:\d+|n)\Z)|\{[:!}]|~")
# A menu's label with its access key: `_Open`, `Save &As...` or `E_xit`, but not `file_name` or `R&D`.
_LABEL = re.compile(r"(?=.?[A-Z])((?:[A-Za-z]+ ){0,4}(?:[A-Z][a-z]*(?=.[a-z]))?)([&_])([A-Za-z][A-Za-z ]{0,40}[.:?…]*)")
_CHARSET = r"(charset=)([\w-]+)"
_PLURAL_FORMS = re.compile(r"nplurals *= *[1-9] *; *plural *=")
_CREDITS = "translator-credits", "Your names", "Your emails"  # translators answer these with their own


@dataclass
class _Entry:
    lines: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)  # each keyword's place among the lines

    @property
    def flags(self) -> list[str]:
        return [flag.strip() for line in self.lines if line.startswith("#,") for flag in line[2:].split(",")]

    @property
    def targets(self) -> dict[str, str]:
        return {key: value for key, value in self.values.items() if key.startswith("msgstr")}

    @property
    def is_header(self) -> bool:
        return self.values.get("msgid") == "" and "msgctxt" not in self.values

    def set_targets(self, targets: dict[str, str]) -> None:
        del self.lines[self.starts[next(iter(self.targets))] :]
        for key, value in targets.items():
            parts = re.findall(r"[^\n]*\n|[^\n]+", value)
            quoted = [f'"{part.translate(_SPELLED)}"' for part in (parts if len(parts) == 1 else ["", *parts])]
            self.lines += f"{key} {quoted[0]}", *quoted[1:]

    def mark_fuzzy(self) -> None:
        if "fuzzy" in self.flags:
            return
        first = min(self.starts.values())
        while first and self.lines[first - 1].startswith("#|"):
            first -= 1
        place = next((place for place in reversed(range(first)) if self.lines[place].startswith("#,")), None)
        if place is None:
            self.lines.insert(first, "#, fuzzy")
        else:
            self.lines[place] = f"#, fuzzy,{self.lines[place][2:]}"


def rewrite_po(data: bytes, job: Job) -> bytes:
    text = _text(data)
    entries = list(_entries(text.content))
    if not (header := next((entry for entry in entries if entry.is_header), None)):
        header = next(_entries('msgid ""\nmsgstr ""'))
        entries[:0] = header, _Entry([""])
    messages = [entry for entry in entries if entry.values and entry is not header]
    plural_forms = _settle_header(header, messages, job.target_language)
    for entry in messages:
        _fill(entry, plural_forms, job)
    saved = replace(text, encoding="utf-8", mark=text.mark if text.encoding == "utf-8" else b"")
    return saved.saved("\n".join(line for entry in entries for line in entry.lines))


def po_passages(data: bytes) -> Iterator[Passage]:
    """Of an entry with plural forms, that for one thing."""
    fields: dict[str, str] = {}
    for entry in _entries(_text(data).content):
        if entry.is_header:
            fields = _fields(entry)
        elif (source := entry.values.get("msgid")) and source not in _CREDITS:
            key = f"msgstr[{_form_for_one(fields)}]" if "msgid_plural" in entry.values else "msgstr"
            target = "" if "fuzzy" in entry.flags else entry.targets.get(key, "")
            if label := _LABEL.fullmatch(source):
                source, target = label[1] + label[3], re.sub(rf"\s*\({label[2]}\w\)|{label[2]}(?=\w)", "", target)
            sides = [segment_of(list(string_spans(text))) for text in (source, target)]
            languages = fields.get("X-Source-Language") or "en", fields.get("Language", "")
            yield Passage(sides[0], sides[1] or None, languages=languages)


def _fields(header: _Entry) -> dict[str, str]:
    return {name: value.strip() for name, value in re.findall(r"(?m)^([\w-]+):(.*)", header.values.get("msgstr", ""))}


def _form_for_one(fields: dict[str, str]) -> int:
    forms = _numbers_by_form(rule) if _PLURAL_FORMS.match(rule := fields.get("Plural-Forms", "")) else []
    return next((form for form, numbers in enumerate(forms) if 1 in numbers), 0)


def _text(data: bytes) -> Text:
    declared = re.search(f'"Content-Type:[^"]*{_CHARSET}'.encode(), data)
    return Text.of(data, declared[2].decode() if declared else "")


def _entries(content: str) -> Iterator[_Entry]:
    """Each with the blank lines and comments before it. Those at the file's end are an entry with no values."""
    entry, key = _Entry(), ""
    for number, line in enumerate([*content.split("\n"), None], 1):
        match = _LINE.fullmatch(line or "")
        is_note = not line or not line.strip() or line.lstrip().startswith("#")
        if key.startswith("msgstr") and (is_note or (match and match[1] in ("msgctxt", "msgid"))):
            yield entry
            entry, key = _Entry(), ""
        if line is None and not key:
            break
        if match and match[1] not in entry.values and (key := match[1] or key) and _may_follow(key, entry):
            entry.starts.setdefault(key, len(entry.lines))
            entry.values[key] = entry.values.get(key, "") + _unescaped(match[2])
        elif line is None or not is_note:
            raise UserError(f"line {number - (line is None)} is no part of a whole msgid and msgstr. Mend it.")
        entry.lines.append(line or "")
    yield entry


def _may_follow(key: str, entry: _Entry) -> bool:
    return key in ("msgctxt", "msgid") or "msgid" in entry.values


def _unescaped(text: str) -> str:
    def characters(match: re.Match[str]) -> str:
        if match[1]:
            return _ESCAPES.get(match[1], match[0])
        codes = (int(code[1:], 16) if code[0] == "x" else int(code, 8) % 256 for code in match[0].split("\\")[1:])
        return bytes(codes).decode(errors="replace")

    return re.sub(r"(?:\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}))+|\\(.)", characters, text)


def _settle_header(header: _Entry, messages: list[_Entry], language: str) -> str:
    """State the language, its plural forms and UTF-8, and return the forms."""
    old, fields = header.values.get("msgstr", ""), _fields(header)
    stated = fields.get("Language", "")
    is_same = is_same_language(stated, language)
    is_begun = any(any(entry.targets.values()) for entry in messages)
    if is_begun and not is_same and is_same_language(stated, stated):
        raise UserError(
            f"it holds translations into {stated}. Translate into that language, or start from its template."
        )
    wanted = {"Language": stated if is_same else language.replace("-", "_")}
    if not re.search(r"(?i)charset=utf-8", fields.get("Content-Type", "")):
        wanted["Content-Type"] = "text/plain; charset=UTF-8"
    forms = fields.get("Plural-Forms", "")
    if not (_PLURAL_FORMS.match(forms) and (is_same or is_begun)):
        forms = _plural_forms(language)
        if "Plural-Forms" in fields or any("msgid_plural" in entry.values for entry in messages):
            wanted["Plural-Forms"] = forms
    new = old if old.endswith("\n") or not old else f"{old}\n"
    for name, value in wanted.items():
        if name not in fields:
            new += f"{name}: {value}\n"
        elif fields[name] != value:
            new = re.sub(rf"(?m)^{name}:.*", f"{name}: {value}", new)
    if new != old:
        header.set_targets({"msgstr": new})
    return forms


def _plural_forms(language: str) -> str:
    try:
        return get_plural(language.replace("-", "_")).plural_forms
    except (UnknownLocaleError, ValueError):
        return get_plural("en").plural_forms


@cache
def _numbers_by_form(plural_forms: str) -> list[list[int]]:
    count, rule = re.findall(r"nplurals *= *(\d) *; *plural *=([^;]*)", plural_forms)[0]
    try:
        form_of = gettext.c2py(rule)
        return [[number for number in range(200) if form_of(number) == form] for form in range(int(count))]
    except (ValueError, ZeroDivisionError) as error:
        raise UserError(f"its Plural-Forms cannot be read ({error}). Mend that line of its header.") from None


def _fill(entry: _Entry, plural_forms: str, job: Job) -> None:
    if all(entry.targets.values()):
        return
    singular = entry.values["msgid"]
    sources = {"msgstr": singular}
    if (plural := entry.values.get("msgid_plural")) is not None:
        # Russian's form for 1 is that for 21 too, so "One file" will not do for it.
        has_number = len(re.findall("[%{]", singular)) >= len(re.findall("[%{]", plural))
        forms, sources = _numbers_by_form(plural_forms), {}
        for form, numbers in enumerate(forms):
            is_singular = 1 in numbers and 2 not in numbers and (has_number or numbers == [1])
            sources[f"msgstr[{form}]"] = singular if is_singular else plural
    entry.set_targets(
        {key: entry.targets.get(key) or _message(text, entry.flags, job) for key, text in sources.items()}
    )
    entry.mark_fuzzy()


def _message(text: str, flags: list[str], job: Job) -> str:
    if not (label := _LABEL.fullmatch(text)):
        return _formatted(text, flags, job)
    before, sign, after = label.groups()
    new = _formatted(before + after, flags, job)
    if new == before + after:
        return text
    new = new.replace(sign, sign * 2)
    key = re.search(after[0], new, re.IGNORECASE) or re.search(r"[^\W_]", new)
    return f"{new[: key.start()]}{sign}{new[key.start() :]}" if key else new


def _formatted(text: str, flags: list[str], job: Job) -> str:
    """A program fills in its format string, so a translation may neither add a directive nor swap unnumbered ones."""
    patterns = [
        next((pattern for names, pattern in _DIRECTIVES.items() if re.search(names, flag)), _PERCENT)
        for flag in flags
        if flag.endswith("-format") and not flag.startswith("no-")
    ]
    spans, as_text = list(string_spans(text, "|".join(patterns))), escaping(text)

    def is_unnumbered(span: Span) -> bool:
        return span.kind == "alone" and bool(_UNNUMBERED.match(span.raw))

    def escape(new: str) -> str:
        new = re.sub("[{}]", r"\g<0>\g<0>", new) if _BRACES in patterns else new
        return as_text(new.replace("%", "%%") if _PERCENT in patterns else new)

    in_order = filter(is_unnumbered, spans)
    return written((next(in_order) if is_unnumbered(span) else span for span in translated(spans, job)), escape)
