"""`mlpt translate`: a line out for each line in."""

import sys
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

_LINES_AT_ONCE = 4096


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model or run folder")
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE", help="default: standard input")
    parser.add_argument("--from", dest="source", required=True, metavar="LANG")
    parser.add_argument("--to", dest="target", required=True, metavar="LANG")
    parser.add_argument("--beam", type=int, default=4, metavar="N", help="1 is greedy (default: %(default)s)")


def run(arguments: Namespace) -> None:
    import torch

    from mlpt.corpus.lines import read_lines, stream_lines
    from mlpt.inference.translator import Translator
    from mlpt.model.stored import Model

    model = Model.load(arguments.model, "cuda" if torch.cuda.is_available() else "cpu")
    translator = Translator(model, arguments.beam)
    # The encoder is told no language, but one that it never saw would give nonsense.
    model.vocabulary.language_index(arguments.source)
    translator.tag(arguments.target)
    from_file = arguments.file not in (None, Path("-"))
    lines = read_lines(arguments.file) if from_file else stream_lines(sys.stdin.buffer, "standard input")
    at_once = 1 if not from_file and sys.stdin.isatty() else _LINES_AT_ONCE
    while texts := list(islice(lines, at_once)):
        sys.stdout.buffer.write("".join(f"{text}\n" for text in translator.translate(texts, arguments.target)).encode())
        sys.stdout.buffer.flush()
