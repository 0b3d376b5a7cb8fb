"""`mlpt predict`: a label for each line, or a tag for each word."""

__lazy_modules__ = ["mlpt.inference.line_batches", "mlpt.inference.prediction", "mlpt.interop.loading"]

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from functools import partial
from pathlib import Path

from mlpt.cli.arguments import add_language
from mlpt.inference.line_batches import feed_lines, write_lines
from mlpt.inference.prediction import Prediction, predict
from mlpt.interop.loading import load_model
from mlpt.text.normalize import on_one_line


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run from `finetune --task`, or its model or export")
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE", help="default: standard input")
    parser.add_argument("--tokenized", action="store_true", help="for tagging: words are what spaces separate")
    parser.add_argument("--entities", action="store_true", help="for tagging: each entity with its start and end")
    add_language(parser)
    parser.add_argument("--json", action="store_true", help="a JSON line for each line, with probabilities")


def run(arguments: Namespace) -> None:
    model = load_model(arguments.model, device=None).for_prediction()
    labelled = partial(
        predict, model, split_at_spaces=arguments.tokenized, language=arguments.language, entities=arguments.entities
    )
    labelled([])  # so that a missing head shows before any input is awaited

    def written(found: list[Prediction]) -> str:
        if arguments.json:
            return json.dumps(list(map(asdict, found)), ensure_ascii=False)
        if arguments.entities:
            return "".join(f"{on_one_line(each.text)}\t{each.label}\t{each.start}\t{each.end}\n" for each in found)
        if model.transformer.config.label_unit == "words":  # as CoNLL, which --task reads
            return "".join(f"{word.text}\t{word.label}\n" for word in found)
        return found[0].label if found else ""

    feed_lines(arguments.file, lambda texts, _: write_lines(map(written, labelled(texts))))
