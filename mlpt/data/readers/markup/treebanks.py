"""The sentences of a CoNLL-U treebank."""

import re
from itertools import groupby

from mlpt.data.readers.files import File
from mlpt.data.readers.lines import file_lines
from mlpt.data.readers.table import Segments
from mlpt.support.errors import UserError

_COMMENT = re.compile(r"#\s*(\w+)\s*=\s*(.*)")
_WORD = re.compile(
    r"(?P<first>\d+)(?:-(?P<last>\d+)|(?P<unsaid>\.\d+))?\t(?P<form>[^\t]*)(?:\t[^\t]*){7}\t(?P<notes>.*)"
)


def treebank_sentences(file: File) -> Segments:
    """Parallel treebanks give each sentence a `parallel_id`, which stands for its document."""
    for is_sentence, block in groupby(enumerate(file_lines(file), 1), lambda line: bool(line[1].strip())):
        if is_sentence:
            lines = list(block)
            comments = {match[1]: match[2] for _, line in lines if (match := _COMMENT.match(line))}
            if text := comments.get("text") or _spelled(file, lines):
                yield comments.get("parallel_id", "").strip(), text


def _spelled(file: File, lines: list[tuple[int, str]]) -> str:
    """A token such as "im" stands above the words that it holds."""
    text, done = "", 0
    for number, line in lines:
        if line.startswith("#"):
            continue
        if not (word := _WORD.fullmatch(line)):
            raise UserError(
                f"{file}, line {number}: CoNLL-U has a word's number and 9 more columns, with tabs between."
            )
        if not word["unsaid"] and int(word["first"]) > done:
            text += word["form"] + " " * ("SpaceAfter=No" not in word["notes"])
            done = int(word["last"] or word["first"])
    return text
