"""`mlpt fill-mask`: the likeliest pieces for each <mask>."""

__lazy_modules__ = ["mlpt.inference.line_batches", "mlpt.inference.mask_filling"]

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from mlpt.cli.arguments import MODEL_HELP, open_encoder, positive, typed_text
from mlpt.inference.line_batches import feed_lines, write_lines
from mlpt.inference.mask_filling import check_has_mask, fill_masks
from mlpt.support.errors import UserError


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "texts", type=typed_text, nargs="*", metavar="TEXT", help="default: each line of standard input"
    )
    parser.add_argument("--top", type=positive, default=5, metavar="N", help="pieces for a mask (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="a JSON line for each text")


def run(arguments: Namespace) -> None:
    encoder = open_encoder(arguments.model)

    def fill(texts: list[str], first: int) -> None:
        asked = {number: text for number, text in enumerate(texts, first) if arguments.texts or text.strip()}
        for number, text in asked.items():
            try:
                check_has_mask(text)
            except UserError as error:
                raise error if arguments.texts else UserError(f"standard input, line {number}: {error}") from None
        answers = dict(zip(asked, fill_masks(encoder, list(asked.values()), arguments.top), strict=True))
        for number, text in enumerate(texts, first):
            masks = answers.get(number, [])
            if arguments.json:
                filled = [list(map(asdict, suggestions)) for suggestions in masks]
                write_lines([json.dumps({"text": text, "masks": filled}, ensure_ascii=False)])
            else:
                write_lines("".join(f"{one.probability:.4f}\t{one.text}\n" for one in found) for found in masks)

    if arguments.texts:
        fill(arguments.texts, 1)
    else:
        feed_lines(None, fill)
