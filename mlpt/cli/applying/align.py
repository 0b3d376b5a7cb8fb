"""`mlpt align`: which words of a sentence pair translate each other."""

__lazy_modules__ = [
    "mlpt.data.readers.files",
    "mlpt.data.readers.lines",
    "mlpt.data.readers.aligned",
    "mlpt.evaluation.report.alignment_picture",
    "mlpt.inference.line_batches",
    "mlpt.inference.word_alignment",
    "mlpt.text.words",
    "mlpt.support.storage",
]

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from mlpt.cli.applying.encoders import NEUTRAL_LAYER_HELP, add_model_and_layer, check_new_file, open_encoder, positive
from mlpt.data.readers.aligned import aligned_rows
from mlpt.data.readers.files import File
from mlpt.data.readers.lines import read_lines
from mlpt.evaluation.report.alignment_picture import draw
from mlpt.inference.line_batches import feed_lines, write_lines
from mlpt.inference.word_alignment import Alignment, align
from mlpt.support.errors import UserError
from mlpt.support.storage import whole
from mlpt.text.normalize import normalize
from mlpt.text.words import words_and_signs

MAX_WORDS = 4000  # of a side: every word is compared with every word of the other
_SEPARATOR = "|||"
_PICTURED, _WORDS_AT_ONCE = 10, 50_000
type Pair = tuple[list[str], list[str]]


def add_arguments(parser: ArgumentParser, command: str) -> None:
    add_model_and_layer(parser, NEUTRAL_LAYER_HELP)
    parser.add_argument(
        "source", type=Path, nargs="?", metavar="SOURCE", help="alone, or as standard input: lines `source ||| target`"
    )
    parser.add_argument("target", type=Path, nargs="?", metavar="TARGET", help="its translation, line by line")
    parser.add_argument("--tokenize", action="store_true", help="also split at punctuation and in unspaced scripts")
    parser.add_argument("--rounds", type=positive, default=1, metavar="N", help="2 finds more links, less surely")
    parser.add_argument("--picture", type=Path, metavar="FILE.svg", help=f"draw the first {_PICTURED} pairs")
    parser.add_argument("--json", action="store_true", help="a JSON line for each pair, with its words")


def run(arguments: Namespace) -> None:
    if arguments.picture:
        check_new_file(arguments.picture, ".svg")
    if arguments.source and all(path.is_file() for path in (arguments.source, arguments.target) if path):
        for _ in _pairs_in_files(arguments):  # a mistake in the last line should not wait for all the others
            pass
    encoder = open_encoder(arguments.model)
    layer = encoder.check_layer(encoder.neutral_layer if arguments.layer is None else arguments.layer)
    pictured: list[Alignment] = []

    def answer(pairs: Iterable[Pair]) -> None:
        for batch in _batches(pairs):
            alignments = align(encoder, batch, layer, arguments.rounds)
            write_lines(map(_as_json if arguments.json else Alignment.pharaoh, alignments))
            pictured.extend(islice((each for each in alignments if each.links), _PICTURED - len(pictured)))

    if arguments.target:
        answer(_pairs_in_files(arguments))
    else:
        feed_lines(arguments.source, lambda lines, first: answer(_pairs_in_lines(lines, first, arguments)))
    if arguments.picture:
        with whole(arguments.picture) as draft:
            draft.write_text(draw(pictured), encoding="utf-8")


def _as_json(alignment: Alignment) -> str:
    record = {"source": alignment.source, "target": alignment.target, "links": alignment.links}
    return json.dumps(record, ensure_ascii=False)


def _pairs_in_files(arguments: Namespace) -> Iterator[Pair]:
    if not arguments.target:
        return _pairs_in_lines(read_lines(arguments.source), 1, arguments)
    rows = aligned_rows([File(path=arguments.source), File(path=arguments.target)])
    return (_words(sides, number, arguments) for number, sides in rows)


def _pairs_in_lines(lines: Iterable[str], first: int, arguments: Namespace) -> Iterator[Pair]:
    for number, line in enumerate(lines, first):
        sides = line.split(_SEPARATOR if _SEPARATOR in line else "\t") if line.strip() else ["", ""]
        if len(sides) != 2:
            raise UserError(
                f"{arguments.source or 'standard input'}, line {number}: expected two sentences with one "
                f"{_SEPARATOR} or tab between them. Write it so, or name the file of translations too."
            )
        yield _words(sides, number, arguments)


def _words(sides: Sequence[str], number: int, arguments: Namespace) -> Pair:
    source, target = (words_and_signs(text) if arguments.tokenize else text.split() for text in map(normalize, sides))
    for words, path in ((source, arguments.source), (target, arguments.target or arguments.source)):
        if len(words) > MAX_WORDS:
            raise UserError(
                f"{path or 'standard input'}, line {number}: {len(words):,} words on one side, and the limit is "
                f"{MAX_WORDS:,}. Put each sentence or paragraph on a line of its own."
            )
    return source, target


def _batches(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    batch: list[Pair] = []
    size = 0
    for source, target in pairs:
        batch.append((source, target))
        size += 1 + len(source) + len(target)
        if size >= _WORDS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
