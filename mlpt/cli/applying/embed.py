"""`mlpt embed`: a vector for each line, or for each document."""

__lazy_modules__ = ["mlpt.inference.line_batches", "mlpt.support.console", "mlpt.workflows.applying.vectors", "numpy"]

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np

from mlpt.cli.arguments import add_language, add_model_and_layer, check_new_file, open_encoder, reads_documents
from mlpt.inference.line_batches import feed_lines, write_lines
from mlpt.support.console import say
from mlpt.text.normalize import on_one_line
from mlpt.workflows.applying.vectors import documents_in, saving_vectors, text_vectors

_DOCUMENTS_AT_ONCE = 256


def add_arguments(parser: ArgumentParser, command: str) -> None:
    add_model_and_layer(parser, "the last")
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE", help="or a folder (default: standard input)")
    parser.add_argument("--documents", action="store_true", help="one vector for the whole file, as for a folder's")
    parser.add_argument("--out", type=Path, metavar="FILE.npy", help="default: a line of numbers for each vector")
    add_language(parser)
    parser.add_argument("--normalize", action="store_true", help="scale to length 1, so that a product is a cosine")


def run(arguments: Namespace) -> None:
    path, out, rows = arguments.file, arguments.out, 0
    if out:
        check_new_file(out, ".npy")
    documents = documents_in([path]) if reads_documents(arguments) else []
    encoder = open_encoder(arguments.model).reading(arguments.language)
    vectors = partial(text_vectors, encoder, encoder.check_layer(arguments.layer), arguments.normalize)

    with saving_vectors(out, encoder.width) if out else nullcontext() as save:

        def write(texts: list[str], names: list[str]) -> None:
            """A document's name leads its numbers, or stands alone if those are saved."""
            nonlocal rows
            found, rows = vectors(texts), rows + len(texts)
            if save:
                save(found)
            columns = [column for column in (names, [] if save else _spelled(found)) if column]
            write_lines(map("\t".join, zip(*columns, strict=True)))

        for some in batched(documents, _DOCUMENTS_AT_ONCE):
            write([each.text for each in some], [on_one_line(str(each.path)) for each in some])
        if not documents:
            feed_lines(path, lambda texts, _: write(texts, []))
    if out:
        say(f"Wrote {rows:,} vectors of width {encoder.width} to {out}.")


def _spelled(vectors: "np.ndarray") -> list[str]:
    return [" ".join(f"{value:.9g}" for value in vector) for vector in vectors.tolist()]
