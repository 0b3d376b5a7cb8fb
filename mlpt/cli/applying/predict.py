"""`mlpt predict`: a label for each line or document, or a tag for each word."""

__lazy_modules__ = [
    "mlpt.inference.line_batches",
    "mlpt.inference.prediction",
    "mlpt.interop.loading",
    "mlpt.workflows.applying.vectors",
]

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from functools import partial
from itertools import batched
from pathlib import Path

from mlpt.cli.arguments import add_language, reads_documents
from mlpt.inference.line_batches import feed_lines, write_lines
from mlpt.inference.prediction import Prediction, predict
from mlpt.interop.loading import load_model
from mlpt.support.errors import UserError
from mlpt.text.normalize import on_one_line
from mlpt.workflows.applying.vectors import documents_in

_DOCUMENTS_AT_ONCE = 32


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run from `finetune --task`, or its model or export")
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE", help="or a folder (default: standard input)")
    parser.add_argument("--documents", action="store_true", help="read the whole file as one text, as a folder's are")
    parser.add_argument("--tokenized", action="store_true", help="for tagging: words are what spaces separate")
    parser.add_argument("--entities", action="store_true", help="for tagging: each entity with its start and end")
    add_language(parser)
    parser.add_argument("--json", action="store_true", help="a JSON line for each text, with probabilities")


def run(arguments: Namespace) -> None:
    path, model = arguments.file, load_model(arguments.model, device=None).for_prediction()
    unit = model.transformer.config.label_unit
    labelled = partial(
        predict, model, split_at_spaces=arguments.tokenized, language=arguments.language, entities=arguments.entities
    )
    labelled([])  # so that a missing head shows before any input is awaited

    def written(found: list[Prediction], lead: str = "") -> str:
        if arguments.json:
            return json.dumps(list(map(asdict, found)), ensure_ascii=False)
        if arguments.entities:
            return "".join(f"{lead}{on_one_line(one.text)}\t{one.label}\t{one.start}\t{one.end}\n" for one in found)
        if unit == "words":  # as CoNLL, which --task reads
            return "".join(f"{lead}{word.text}\t{word.label}\n" for word in found)
        return lead + found[0].label if found else ""

    if not reads_documents(arguments):
        feed_lines(path, lambda texts, _: write_lines(map(written, labelled(texts))))
        return
    if unit == "pairs":
        raise UserError("This head labels pairs of sentences, so it takes lines and no documents.")
    for documents in batched(documents_in([path]), _DOCUMENTS_AT_ONCE):
        for document, found in zip(documents, labelled([each.text for each in documents]), strict=True):
            whole = {"file": str(document.path), "text": document.text, "predictions": list(map(asdict, found))}
            lead = f"{on_one_line(str(document.path))}\t"
            write_lines([json.dumps(whole, ensure_ascii=False) if arguments.json else written(found, lead)])
