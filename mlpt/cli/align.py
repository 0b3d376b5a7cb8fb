"""`mlpt align`: which words of a sentence pair translate each other."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from mlpt.cli.encoders import NEUTRAL_LAYER_HELP, add_model_and_layer, check_new_file, open_encoder, positive
from mlpt.errors import UserError

_SEPARATOR = "|||"
_PICTURED, _PAIRS_AT_ONCE = 10, 4096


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
    from mlpt.corpus.files import File
    from mlpt.corpus.readers.aligned import aligned_rows
    from mlpt.evaluation.alignment_picture import draw
    from mlpt.inference.line_batches import feed_lines, write_lines
    from mlpt.inference.word_alignment import Alignment, align
    from mlpt.inference.words import words_and_signs
    from mlpt.storage import whole
    from mlpt.text.normalize import normalize

    if arguments.picture:
        check_new_file(arguments.picture, ".svg")
    encoder = open_encoder(arguments.model)
    layer = encoder.check_layer(encoder.neutral_layer if arguments.layer is None else arguments.layer)
    split = words_and_signs if arguments.tokenize else str.split
    pictured: list[Alignment] = []

    def answer(sentences: Iterable[Sequence[str]]) -> None:
        pairs = [(split(normalize(source)), split(normalize(target))) for source, target in sentences]
        alignments = align(encoder, pairs, layer, arguments.rounds)
        if arguments.json:
            records = ({"source": one.source, "target": one.target, "links": one.links} for one in alignments)
            write_lines(json.dumps(record, ensure_ascii=False) for record in records)
        else:
            write_lines(alignment.pharaoh() for alignment in alignments)
        pictured.extend(islice((alignment for alignment in alignments if alignment.links), _PICTURED - len(pictured)))

    if arguments.target:
        rows = (cells for _, cells in aligned_rows([File(path=arguments.source), File(path=arguments.target)]))
        while some := list(islice(rows, _PAIRS_AT_ONCE)):
            answer(some)
    else:
        feed_lines(arguments.source, lambda lines, first: answer(_pairs(lines, first, arguments.source)))
    if arguments.picture:
        with whole(arguments.picture) as draft:
            draft.write_text(draw(pictured), encoding="utf-8")


def _pairs(lines: list[str], first: int, source: Path | None) -> Iterator[Sequence[str]]:
    for number, line in enumerate(lines, first):
        sides = line.split(_SEPARATOR if _SEPARATOR in line else "\t") if line.strip() else ["", ""]
        if len(sides) != 2:
            raise UserError(
                f"{source or 'standard input'}, line {number}: expected two sentences with one {_SEPARATOR} or tab "
                "between them. Write it so, or name the file of translations too."
            )
        yield sides
