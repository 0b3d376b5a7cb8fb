"""`mlpt pair`: the pairs of sentences in a document and its translation."""

__lazy_modules__ = ["mlpt.inference.line_batches", "mlpt.support.console", "mlpt.workflows.applying.pairing"]

import json
from argparse import ArgumentParser, Namespace
from io import StringIO
from pathlib import Path

from mlpt.cli.arguments import add_reading_options, keywords
from mlpt.inference.line_batches import write_lines
from mlpt.support.console import say
from mlpt.workflows.applying.pairing import pair, write_delimited


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.epilog = "Files in two folders are matched by their names, or by the numbers in them."
    parser.add_argument("source", metavar="SOURCE", help="a document or a folder; LANG=SOURCE states its language")
    parser.add_argument("target", metavar="TARGET", help="its translation")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a new .xlsx, .csv or .tsv file (default: print TSV)")
    parser.add_argument("--model", metavar="MODEL", help="a multilingual encoder, whose sentence vectors help")
    parser.add_argument("--lines", action="store_true", help="each line is a sentence already")
    parser.add_argument("--json", action="store_true", help="print JSON lines, with the numbers of the sentences")
    parser.add_argument("--column", metavar="NAME", help="the column to read, in documents that are tables")
    add_reading_options(parser)


def run(arguments: Namespace) -> None:
    paired = pair(**keywords(arguments, "json"))
    if arguments.json:
        write_lines(json.dumps(each._asdict(), ensure_ascii=False) for each in paired.pairs)
    elif not arguments.out:
        write_delimited(paired, table := StringIO(), "\t")
        write_lines([table.getvalue().removesuffix("\n")])
    for note in paired.notes:
        say(note)
    if arguments.out:
        languages = "" if all(paired.languages) else "LANG,LANG="
        say(f"Wrote {arguments.out}. To train on it, use --parallel {languages}{arguments.out}.")
