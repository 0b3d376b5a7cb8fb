"""`mlpt translate`: a line out for each line in."""

__lazy_modules__ = ["mlpt.inference.line_batches", "mlpt.inference.translation.translator", "mlpt.interop.loading"]

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.inference.line_batches import feed_lines, write_lines
from mlpt.inference.translation.translator import Translation, Translator
from mlpt.interop.loading import load_model
from mlpt.support.errors import UserError


def add_translation_arguments(parser: ArgumentParser, beam: int) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model, run or CTranslate2 folder")
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE", help="default: standard input")
    parser.add_argument("--from", dest="source", required=True, metavar="LANG")
    parser.add_argument("--beam", type=int, metavar="N", help=f"1 is greedy (default: {beam})")
    parser.add_argument("--pivot", metavar="LANG", help="translate into this language first, and then from it")
    parser.set_defaults(default_beam=beam)


def add_arguments(parser: ArgumentParser, command: str) -> None:
    add_translation_arguments(parser, beam=4)
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--to", dest="target", metavar="LANG")
    target.add_argument("--to-each", action="store_true", help="each line starts with its target language and a tab")
    parser.add_argument("--n-best", type=int, default=1, metavar="N", help="up to N translations, with tabs between")
    parser.add_argument("--scores", action="store_true", help="put its score and a tab before each translation")


def open_translator(arguments: Namespace, count: int = 1) -> Translator:
    beam = max(arguments.default_beam, count) if arguments.beam is None else arguments.beam
    translator = Translator(load_model(arguments.model, device=None).for_translation(), beam)
    targets: str | list[str] = [] if arguments.target is None else arguments.target
    # So that a mistake shows before any input is awaited.
    translator.alternatives([], targets, arguments.source, arguments.pivot, count)
    return translator


def run(arguments: Namespace) -> None:
    translator = open_translator(arguments, arguments.n_best)

    def translate(texts: list[str], first: int) -> None:
        targets = arguments.target
        if arguments.to_each:
            pairs = [_target_and_text(translator, line, number) for number, line in enumerate(texts, first)]
            targets, texts = [target for target, _ in pairs], [text for _, text in pairs]
        results = translator.alternatives(texts, targets, arguments.source, arguments.pivot, arguments.n_best)
        write_lines(_line(found, arguments.scores) for found in results)
        for number, found in enumerate(results, first):
            if found[0].is_cut:
                print(f"mlpt: line {number}: the translation reached its length limit, and is cut.", file=sys.stderr)

    feed_lines(arguments.file, translate)


def _target_and_text(translator: Translator, line: str, number: int) -> tuple[str, str]:
    if not line.strip():
        return translator.languages[0], ""
    target, tab, text = line.partition("\t")
    if not tab:
        raise UserError(f"Line {number} has no tab. With --to-each, write the target language, a tab and the text.")
    try:
        translator.tag(target.strip())
    except UserError as error:
        raise UserError(f"Line {number}: {error}") from None
    return target.strip(), text


def _line(found: list[Translation], with_scores: bool) -> str:
    if [each.text for each in found] == [""]:
        return ""
    return "\t".join(f"{each.score:.4f}\t{each.text}" if with_scores else each.text for each in found)
