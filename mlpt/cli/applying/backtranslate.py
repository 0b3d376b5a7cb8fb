"""`mlpt backtranslate`: monolingual text and its translation, as a corpus for `--parallel`."""

__lazy_modules__ = [
    "mlpt.support.console",
    "mlpt.inference.line_batches",
    "mlpt.support.outputs",
    "mlpt.text.languages",
]

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from mlpt.cli.applying.encoders import check_new_file
from mlpt.cli.applying.translate import add_translation_arguments, open_translator
from mlpt.inference.line_batches import feed_lines
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.outputs import new_output
from mlpt.text.languages import canonical
from mlpt.text.normalize import normalize


def add_arguments(parser: ArgumentParser, command: str) -> None:
    add_translation_arguments(parser, beam=1)
    parser.add_argument("--to", dest="target", required=True, metavar="LANG", help="the language of the synthetic side")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.jsonl", help="the new corpus")


def run(arguments: Namespace) -> None:
    out = arguments.out
    check_new_file(out, ".jsonl")
    translator = open_translator(arguments)
    real, synthetic = canonical(arguments.source), canonical(arguments.target)
    if real == synthetic:
        raise UserError(f"--from and --to are both '{real}'. --from is the language of the text, and --to another.")
    fates = Counter[str]()
    with new_output(out) as draft, draft.open("w", encoding="utf-8") as file:

        def write(texts: list[str], first: int) -> None:
            results = translator.alternatives(texts, synthetic, real, arguments.pivot)
            for text, (best,) in zip(map(normalize, texts), results, strict=True):
                # A model would learn to invent from a cut translation, and to copy from a copy.
                fate = "blank" if not best.text else "copied" if best.text == text else "cut" if best.is_cut else "kept"
                fates[fate] += 1
                if fate == "kept":
                    file.write(json.dumps({synthetic: best.text, real: text}, ensure_ascii=False) + "\n")
            say(f"{first + len(texts) - 1:,} lines: {', '.join(f'{count:,} {fate}' for fate, count in fates.items())}.")

        feed_lines(arguments.file, write)
        if not fates["kept"]:
            raise UserError("No line gave a pair: all were blank, copied or cut. Check the text and its languages.")
    say(f"List {out} in a --manifest with `directions: [{synthetic}>{real}]`; give --valid held-out real pairs.")
