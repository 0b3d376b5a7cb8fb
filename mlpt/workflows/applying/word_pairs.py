"""Sentence pairs as words, for alignment: from two line-aligned files, or from lines `source ||| target`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlpt.data.readers.aligned import aligned_rows
from mlpt.data.readers.files import File
from mlpt.data.readers.lines import read_lines
from mlpt.inference.line_batches import feed_lines
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize
from mlpt.text.words import word_spans

MAX_WORDS = 4000  # of a side: every word is compared with every word of the other
_SEPARATOR = "|||"
_WORDS_AT_ONCE = 50_000
type Pair = tuple[list[str], list[str]]


@dataclass(frozen=True)
class WordPairs:
    source: Path | None  # None is standard input
    target: Path | None
    tokenize: bool  # also split at punctuation and in unspaced scripts

    def check(self) -> None:
        """Read files through, so that a mistake in the last line does not wait for all the others."""
        if self.source and all(path.is_file() for path in (self.source, self.target) if path):
            for _ in self._in_files(self.source):
                pass

    def feed(self, consume: Callable[[list[Pair]], None]) -> None:
        if self.source and self.target:
            _in_batches(self._in_files(self.source), consume)
        else:
            feed_lines(self.source, lambda lines, first: _in_batches(self._in_lines(lines, first), consume))

    def _in_files(self, source: Path) -> Iterator[Pair]:
        if not self.target:
            return self._in_lines(read_lines(source), 1)
        rows = aligned_rows([File(path=source), File(path=self.target)])
        return (self._words(sides, number) for number, sides in rows)

    def _in_lines(self, lines: Iterable[str], first: int) -> Iterator[Pair]:
        for number, line in enumerate(lines, first):
            sides = line.split(_SEPARATOR if _SEPARATOR in line else "\t") if line.strip() else ["", ""]
            if len(sides) != 2:
                raise UserError(
                    f"{self.source or 'standard input'}, line {number}: expected two sentences with one "
                    f"{_SEPARATOR} or tab between them. Write it so, or name the file of translations too."
                )
            yield self._words(sides, number)

    def _words(self, sides: Sequence[str], number: int) -> Pair:
        source, target = ([text[a:b] for a, b in word_spans(text, not self.tokenize)] for text in map(normalize, sides))
        for words, path in ((source, self.source), (target, self.target or self.source)):
            if len(words) > MAX_WORDS:
                raise UserError(
                    f"{path or 'standard input'}, line {number}: {len(words):,} words on one side, and the limit is "
                    f"{MAX_WORDS:,}. Put each sentence or paragraph on a line of its own."
                )
        return source, target


def _in_batches(pairs: Iterable[Pair], consume: Callable[[list[Pair]], None]) -> None:
    batch: list[Pair] = []
    size = 0
    for source, target in pairs:
        batch.append((source, target))
        size += 1 + len(source) + len(target)
        if size >= _WORDS_AT_ONCE:
            consume(batch)
            batch, size = [], 0
    if batch:
        consume(batch)
