"""SRT and WebVTT. Translators cut, join and leave out cues, so those of several files are matched by their times."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mlpt.data.readers.files import File
from mlpt.data.readers.markup.documents import file_passages
from mlpt.data.readers.table import Row, Segments
from mlpt.documents.spans import plain_text
from mlpt.support.errors import UserError

_SAME_SECONDS = 0.5  # within which two cues start together
_LONGEST_DELAY_SECONDS = 120
_COMPARED_CUES = 200  # either way, which bounds the work when a file's times are all alike
_FRAME_RATES = 23.976, 24, 25
_SPEEDS = sorted({one / other for one in _FRAME_RATES for other in _FRAME_RATES}, key=lambda speed: abs(speed - 1))
_FEWEST_TO_MOVE = 8  # cues that agree on a delay
_CHAIN = 12  # cues in one pair


class _Cue(NamedTuple):
    start: float
    end: float
    column: int
    text: str
    goes_on: bool  # with the sentence of the cue before it


def subtitle_segments(file: File) -> Segments:
    return (("", text) for _, (text,) in subtitle_rows([file]))


def subtitle_rows(files: Sequence[File]) -> Iterator[Row]:
    """Each with the second at which it starts. A cue with no partner has empty cells beside it."""
    first, *others = (_cues(file, column) for column, file in enumerate(files))
    cues = list(first)
    for file, own in zip(files[1:], others, strict=True):
        if (moved := _in_step(own, first)) is None:
            raise UserError(
                f"The times of {file} do not match those of {files[0]}. "
                "If they are the same film, pair them by their text with --documents."
            )
        cues += moved
    for group in _sentences(match for near in _overlapping(sorted(cues)) for match in _matched(near)):
        cells = [" ".join(cue.text for cue in group if cue.column == column) for column in range(len(files))]
        yield max(0, int(group[0].start)), cells


def _cues(file: File, column: int) -> list[_Cue]:
    cues = []
    for (start, end), voices in groupby(file_passages(file), lambda passage: passage.seconds or (0.0, 0.0)):
        said = list(voices)
        cues.append(_Cue(start, end, column, " ".join(plain_text(voice.source) for voice in said), said[0].goes_on))
    return sorted(cues)


def _in_step(cues: list[_Cue], leading: list[_Cue]) -> list[_Cue] | None:
    """Another release of a film may start later, or run at another frame rate. None if most cues still disagree."""
    if not cues or not leading:
        return cues
    starts, goals = (np.array([cue.start for cue in own]) for own in (cues, leading))
    best, speed, delay = _agreeing(starts, goals), 1.0, 0.0
    needed = max(_FEWEST_TO_MOVE, 1.2 * best)
    for tried in _SPEEDS:
        late = _usual_delay(starts * tried, goals)
        if (count := _agreeing(starts * tried + late, goals)) >= needed:
            best, speed, delay, needed = count, tried, late, 1.2 * count
    if 2 * best < min(len(cues), len(leading)):
        return None
    return [cue._replace(start=cue.start * speed + delay, end=cue.end * speed + delay) for cue in cues]


def _agreeing(starts: np.ndarray, goals: np.ndarray) -> int:
    return int(np.sum(goals.searchsorted(starts - _SAME_SECONDS) < goals.searchsorted(starts + _SAME_SECONDS, "right")))


def _usual_delay(starts: np.ndarray, goals: np.ndarray) -> float:
    starts = starts[:: 1 + len(starts) // 2000]
    near = goals.searchsorted(starts)[:, None] + np.arange(-_COMPARED_CUES, _COMPARED_CUES)
    delays = (goals[near % len(goals)] - starts[:, None])[(near >= 0) & (near < len(goals))]
    delays = np.sort(delays[abs(delays) <= _LONGEST_DELAY_SECONDS])
    if not len(delays):
        return 0
    ends = delays.searchsorted(delays + _SAME_SECONDS, "right")
    densest = np.argmax(ends - np.arange(len(delays)))
    return float(np.median(delays[densest : ends[densest]]))


def _overlapping(cues: list[_Cue]) -> Iterator[list[_Cue]]:
    """Two cues of different files belong together if they share half of the shorter one's time."""
    group: list[_Cue] = []
    for cue in cues:
        others = (other for other in group if other.column != cue.column)
        belongs = any(2 * _shared(cue, other) >= min(_shared(cue, cue), _shared(other, other)) > 0 for other in others)
        if group and not (belongs and len(group) < _CHAIN * len({other.column for other in group})):
            yield group
            group = []
        group.append(cue)
    if group:
        yield group


def _matched(group: list[_Cue]) -> list[list[_Cue]]:
    """A file whose cues fill far more or less of the time than the first's says something else, and is set apart."""
    sides = [[cue for cue in group if cue.column == column] for column in sorted({cue.column for cue in group})]

    def fits(side: list[_Cue]) -> bool:
        shared = sum(_shared(cue, other) for cue in side for other in sides[0])
        return side is sides[0] or shared >= 0.6 * max(
            sum(_shared(cue, cue) for cue in own) for own in (side, sides[0])
        )

    return [sorted(cue for side in sides if fits(side) for cue in side), *(side for side in sides if not fits(side))]


def _sentences(groups: Iterator[list[_Cue]]) -> Iterator[list[_Cue]]:
    """Where a sentence goes on in every file, its words may be in another order, so its cues make one row."""
    sentence: list[_Cue] = []
    for group in groups:
        goes_on = {cue.column: cue.goes_on for cue in reversed(group)}
        if sentence and not (all(goes_on.values()) and goes_on.keys() == {cue.column for cue in sentence}):
            yield sentence
            sentence = []
        sentence += group
    if sentence:
        yield sentence


def _shared(one: _Cue, other: _Cue) -> float:
    return max(0, min(one.end, other.end) - max(one.start, other.start))
