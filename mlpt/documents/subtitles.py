"""SRT and WebVTT. A sentence that runs over several cues is translated whole, and its words are shared out again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import unescape
from itertools import accumulate, chain, pairwise

import regex

from mlpt.documents.files import Text
from mlpt.documents.spans import Job, Passage, Span, has_letters, joined, peeled, segment_of, translated, written
from mlpt.documents.xml import escaped
from mlpt.support.errors import UserError
from mlpt.text.scripts import UNSPACED_LETTERS

_MOST_CUES = 6  # that are joined, since some subtitles have no punctuation at all
_MOST_LINES = 4
_PAUSE_SECONDS = 5.0  # that a sentence outlasts
_PAUSE_BEFORE_CAPITAL_SECONDS = 1.0
_TIME = r"(?:(\d+):)?(\d\d?):(\d\d?)(?:[,.:](\d{1,3}))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_DAMAGED_TIMING = re.compile(r"\s*(?:\d[\d:,.]*\s*-+>|\d+:\d\d:\d\d[,.]\d{3}\b)")
_MARKUP = re.compile(r"(</?[a-zA-Z][^<>\n]*>|<\d[\d:.]+>|\{\\[^{}]*\}|\\N)")
# A dash, a position or a voice at the start of a line, or the place before a speaker's name.
_LEAD = re.compile(
    r"(?:\s*(?:\{\\[^{}]*\}|<v[ .][^<>]*>|(?:<[ibu]>)?(?:[-–—](?![-\d])|>>|&gt;&gt;)))+\s*|(?=[A-Z][A-Z\d .]{1,30}: )"
)
_SENTENCE_END = regex.compile(r"""[\p{Sentence_Terminal}…♪\])]['"\p{Pf}\p{Pi}\p{Pe}]*\s*\Z""")
_INSIDE_NUMBER = r"(?<=\d) (?=\d{3}\b|%)"
_WORD = regex.compile(rf"(?:(?=[{UNSPACED_LETTERS}])\X\p{{P}}*|(?:[^ {UNSPACED_LETTERS}]|{_INSIDE_NUMBER})+) *| +")


@dataclass
class _Speech:
    """What one voice says in one cue."""

    seconds: tuple[float, float]
    before: str  # all that the file has since the last speech
    is_new_voice: bool
    lines: list[str] = field(default_factory=list)


def rewrite_subtitles(data: bytes, job: Job) -> bytes:
    text = Text.of(data)
    speeches, rest = _speeches(text.content)
    is_vtt, output = text.content.startswith("WEBVTT"), list[str]()
    for group in _sentences(speeches, is_vtt):
        for speech, new in zip(group, _rewritten(group, job, is_vtt), strict=True):
            output += speech.before, new
    if is_vtt and output and job.changes_language:
        output[0] = re.sub(r"(?m)^(Language: *)[\w-]+", rf"\g<1>{job.target_language}", output[0], count=1)
    return text.saved("".join(output) + rest)


def subtitle_passages(data: bytes) -> Iterator[Passage]:
    content = Text.of(data).content
    is_vtt = content.startswith("WEBVTT")
    for sentence in _sentences(_speeches(content)[0], is_vtt):
        for speech in sentence:
            spans = [Span("wall") if span.raw == r"\N" else span for span in _spans(speech, is_vtt)]
            if has_letters(spans):
                yield Passage(segment_of(spans), seconds=speech.seconds, goes_on=speech is not sentence[0])


def _speeches(content: str) -> tuple[list[_Speech], str]:
    """With what follows the last of them."""
    speeches: list[_Speech] = []
    between: list[str] = []
    seconds: tuple[float, float] | None = None  # of the cue that is being read
    is_first = has_cues = False
    lines = content.split("\n")
    for number, (line, following) in enumerate(pairwise([*lines, ""]), 1):
        is_number = line.strip().isdecimal() and _TIMING.match(following)
        if timing := _TIMING.match(line):
            seconds, is_first, has_cues = (_seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:])), True, True
        elif _DAMAGED_TIMING.match(line):
            raise UserError(f"line {number} is no timing, such as 00:01:02,500 --> 00:01:04,000. Mend it.")
        elif is_number or (content.startswith("WEBVTT") and not line.strip("\r")):
            seconds = None
        elif seconds and line.strip():
            lead = _LEAD.match(line)
            if lead or is_first or len(between) > 1:
                start = lead.end() if lead else 0
                speeches.append(_Speech(seconds, "".join(between) + line[:start], bool(lead) or not is_first))
                line = line[start:]
            speeches[-1].lines.append(line)
            between, is_first = ["\n"], False
            continue
        between.append(f"{line}\n")
    if not has_cues and not content.startswith("WEBVTT"):
        raise UserError("it has no cue with a timing, such as 00:01:02,500 --> 00:01:04,000. Is it a subtitle file?")
    return speeches, "".join(between)[:-1]


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _spans(speech: _Speech, is_vtt: bool) -> list[Span]:
    spans = []
    for place, part in enumerate(_MARKUP.split("\n".join(speech.lines))):
        if not place % 2:
            spans += [Span("text", part, unescape(part) if is_vtt else part)] if part else []
        elif tag := re.match(r"<(/?)([a-zA-Z]+)", part):
            spans.append(Span("closes" if tag[1] else "opens", part, name=tag[2].lower()))
        else:
            spans.append(Span("between", part))
    return spans


def _sentences(speeches: list[_Speech], is_vtt: bool) -> Iterator[list[_Speech]]:
    group: list[_Speech] = []
    for speech in speeches:
        if group and (len(group) == _MOST_CUES or not _goes_on(group[-1], speech, is_vtt)):
            yield group
            group = []
        group.append(speech)
    if group:
        yield group


def _goes_on(first: _Speech, second: _Speech, is_vtt: bool) -> bool:
    both = [_spans(speech, is_vtt) for speech in (first, second)]
    said, saying = ("".join(span.text for span in spans).strip() for spans in both)
    is_timed = any(span.kind == "between" for spans in both for span in spans)  # its words belong to their cue
    if second.is_new_voice or is_timed or not all(map(has_letters, both)) or saying.startswith(("[", "(", "♪")):
        return False
    pause = second.seconds[0] - first.seconds[1]
    if _SENTENCE_END.search(said[-8:]):
        return said.endswith(("...", "…")) and saying[0].islower() and pause <= _PAUSE_SECONDS
    if said.isupper() != saying.isupper():  # a title on the screen
        return False
    return pause <= (_PAUSE_BEFORE_CAPITAL_SECONDS if saying[0].isupper() and said[-1] != "," else _PAUSE_SECONDS)


def _rewritten(group: list[_Speech], job: Job, is_vtt: bool) -> list[str]:
    parts = [peeled(_spans(speech, is_vtt)) for speech in group]
    whole = [span for _, body, _ in parts for span in (Span("text", " ", " "), *body)][1:]
    new = translated(whole, job)
    if new == whole:
        return ["\n".join(speech.lines) for speech in group]
    shares = _shared_out(new, [sum(len(span.text) for span in body) for _, body, _ in parts])
    texts, opened, shown = [], list[Span](), ""
    for speech, (head, _, tail), share in zip(group, parts, shares, strict=True):
        reopened = "".join(span.raw for span in opened)
        for span in share:
            opened = [*opened, span] if span.kind == "opens" else opened[:-1] if span.kind == "closes" else opened
        closed = "".join(f"</{span.name}>" for span in reversed(opened)) if speech is not group[-1] else ""
        lines = [
            written(line, escaped if is_vtt else _as_srt).strip()
            for line in _shared_out(share, [1] * min(len(speech.lines), _MOST_LINES))
        ]
        if share:  # with fewer words than cues, the last ones stay on the screen
            shown = reopened + "\n".join(filter(None, lines)) + closed
        texts.append(written(head, str) + shown + written(tail, str))
    return texts


def _shared_out(spans: list[Span], weights: list[int]) -> list[list[Span]]:
    """Cut between words, in proportion to the weights, and by choice after punctuation."""
    words: list[list[Span]] = [[]]
    ended = False
    for span in spans:
        for piece in [Span("new", text=word) for word in _WORD.findall(span.text)] or [span]:
            if ended and (piece.kind == "opens" or piece.text.strip()):
                words.append([])
            words[-1].append(piece)
            if piece.text or piece.kind == "opens":
                is_worded = any(other.text.strip() for other in words[-1])
                ended = is_worded and bool(regex.search(rf"(?: |[{UNSPACED_LETTERS}]\W*)\Z", piece.text))
    texts = ["".join(piece.text for piece in word) for word in words]
    ends, cuts = list(accumulate(map(len, texts))), [0]
    for done, weight in enumerate(accumulate(weights[:-1]), 1):
        goal, slack = ends[-1] * weight / sum(weights), 0.2 * ends[-1] / len(weights)
        choices = range(cuts[-1] + 1, max(cuts[-1] + 1, len(words) - len(weights) + done) + 1)
        costs = {
            cut: abs(ends[cut - 1] - goal) - slack * (not texts[cut - 1].strip()[-1:].isalnum())
            for cut in choices
            if cut <= len(words)
        }
        cuts.append(min(costs, key=costs.__getitem__, default=len(words)))
    return [list(joined(chain(*words[start:end]))) for start, end in pairwise([*cuts, len(words)])]


def _as_srt(text: str) -> str:
    """SRT has no escapes, so signs that would make a tag, a code or a timing give way to their look-alikes."""
    text = re.sub(r"(?<=\d:\d\d):(?=\d\d[,.]\d)", "∶", re.sub(r"-+>", "→", text))
    return re.sub(r"<(?! )", "‹", text).replace("\\", "＼")
