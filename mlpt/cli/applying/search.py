"""`mlpt search`: the lines or documents that are closest in meaning to a query."""

__lazy_modules__ = [
    "mlpt.data.readers.lines",
    "mlpt.inference.line_batches",
    "mlpt.workflows.applying.vectors",
]

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.arguments import NEUTRAL_LAYER_HELP, add_language, add_model_and_layer, open_encoder, positive, typed_text
from mlpt.data.readers.lines import stream_lines
from mlpt.inference.line_batches import feed_lines, write_lines
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize, on_one_line
from mlpt.workflows.applying.vectors import FileHit, FileIndex, documents_in


def add_arguments(parser: ArgumentParser, command: str) -> None:
    add_model_and_layer(parser, NEUTRAL_LAYER_HELP)
    parser.add_argument(
        "query", type=typed_text, metavar="QUERY", help="a text, or - for one on each line of standard input"
    )
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="files, or folders of documents")
    parser.add_argument("--documents", action="store_true", help="rank files and not lines, as for a folder")
    parser.add_argument("--top", type=positive, default=5, metavar="N", help="hits for a query (default: %(default)s)")
    parser.add_argument("--margin", action="store_true", help="discount lines that are close to many of the queries")
    add_language(parser, of="the files")
    add_language(parser, "--query-language", "the query, if that is another")
    parser.add_argument("--json", action="store_true", help="a JSON line for each query")


def run(arguments: Namespace) -> None:
    is_streamed = arguments.query == "-"
    if not arguments.query.strip():
        raise UserError("The query is empty. Give a text, or - to read queries from standard input.")
    if arguments.margin and not is_streamed:
        raise UserError("--margin compares many queries with each other. Give - as QUERY, and pipe them in.")
    by_line = not (arguments.documents or any(path.is_dir() for path in arguments.files))
    documents = documents_in(arguments.files, by_line)
    index = FileIndex(open_encoder(arguments.model), documents, arguments.layer, arguments.language)

    def answer(lines: list[str], first: int) -> None:
        if not (queries := {number: text for number, line in enumerate(lines, first) if (text := normalize(line))}):
            return
        found = index.search(list(queries.values()), arguments.top, arguments.margin, arguments.query_language)
        for (number, query), hits in zip(queries.items(), found, strict=True):
            if arguments.json:
                record = {"query": query, "line": number, "hits": list(map(_fields, hits))}
                write_lines([json.dumps(record, ensure_ascii=False)])
            else:
                write_lines(f"{number}\t" * is_streamed + _row(hit) for hit in hits)

    if is_streamed and not arguments.margin:
        feed_lines(None, answer)
    else:
        answer(list(stream_lines(sys.stdin.buffer, "standard input")) if is_streamed else [arguments.query], 1)


def _fields(hit: "FileHit") -> dict[str, object]:
    return {"score": hit.score, "file": str(hit.file), hit.unit: hit.number, "text": hit.text}


def _row(hit: "FileHit") -> str:
    return f"{hit.score:.4f}\t{on_one_line(str(hit.file))}{':' if hit.unit == 'line' else '#'}{hit.number}\t{hit.text}"
