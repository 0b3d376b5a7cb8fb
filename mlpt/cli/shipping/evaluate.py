"""`mlpt evaluate`: how good models are on test data, beside their floors and their parents."""

__lazy_modules__ = [
    "mlpt.evaluation.report.first_page",
    "mlpt.evaluation.report.page",
    "mlpt.evaluation.report.tables",
    "mlpt.support.console",
    "mlpt.workflows.evaluating",
]

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from textwrap import fill

from mlpt.cli.arguments import NEUTRAL_LAYER_HELP, add_list, keywords, positive
from mlpt.evaluation.report.first_page import sections
from mlpt.evaluation.report.page import REPORT, signatures
from mlpt.evaluation.report.tables import details, summary
from mlpt.evaluation.results import MEASURES, Results
from mlpt.support.console import print_table, say
from mlpt.workflows.evaluating import evaluate


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument(
        "models",
        nargs="+",
        metavar="MODEL",
        help="a model, run, export or hf:NAME; others are tested against the first",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")

    data = parser.add_argument_group("test data", "Repeat --parallel, --classification or --tagging for more sets.")
    one_set = partial(data.add_argument, nargs="+", action="append", default=[])
    one_set("--parallel", metavar="FILE", help="line-aligned files or a table: translation, retrieval, probe and MLM")
    one_set("--classification", metavar="PATH", help="a folder or files of labelled sentences or sentence pairs")
    one_set("--tagging", metavar="PATH", help="a folder or files in CoNLL-U, or with a word and its tag on each line")
    add_list(data, "--mono", "FILE", "probe and MLM")
    data.add_argument("--tatoeba", type=Path, metavar="DIR", help="LASER's Tatoeba files: retrieval, probe and MLM")
    data.add_argument("--columns", nargs="+", default=[], metavar="TITLE", help="of the text or pair, then the label")

    scope = parser.add_argument_group("what to measure")
    add_list(scope, "--only", "MEASURE", f"from: {', '.join(MEASURES)}", choices=MEASURES)
    add_list(scope, "--languages", "LANG", "only these, beside the pivot and the training language")
    add_list(scope, "--directions", "SRC-TGT", "default: all; among more than 6 languages, those with the pivot")
    add_list(scope, "--supervised", "SRC-TGT", "the trained directions of models whose run folder is not at hand")
    add_list(scope, "--train-language", "LANG", "probes train on the first that a task has (default: en)")
    add_list(scope, "--layer", "N", f"for all models, or one for each (default: {NEUTRAL_LAYER_HELP})", type=int)
    scope.add_argument("--parent", default=True, metavar="MODEL", help="default: the model that each started from")
    scope.add_argument("--no-parent", dest="parent", action="store_false", help="save the time of measuring it")
    scope.add_argument("--pivot", default="en", metavar="LANG", help="default: %(default)s")
    scope.add_argument("--beam", type=positive, default=4, metavar="N", help="1 is greedy (default: %(default)s)")
    scope.add_argument("--seeds", type=positive, default=3, metavar="N", help="for probes (default: %(default)s)")
    scope.add_argument("--limit", type=positive, metavar="N", help="use at most N sentences of each file")
    parser.add_argument("--json", action="store_true", help="print results.json in place of the tables")


def run(arguments: Namespace) -> None:
    show_results(evaluate(**keywords(arguments, "json")), arguments)


def show_results(results: Results, arguments: Namespace) -> None:
    if arguments.json:
        print(results.model_dump_json())
    else:
        _print_tables(results)
    say(f"Wrote {arguments.out / Results.FILE} and {arguments.out / REPORT}.")


def _print_tables(results: Results) -> None:
    """What matters most comes last, so that it stays on the screen."""
    for table in (*details(results), summary(results)):
        if table.rows:
            print(f"{table.title}. {table.remark}")
            print_table(table.header, table.aligned_rows())
            print()
    if lines := signatures(results):
        print(*lines, "", sep="\n")
    for section in sections(results):
        print(f"{section.title}:")
        for text in (*(f"{own.headline} {own.details}".strip() for own in section.conclusions), *section.overlap):
            print(
                fill(
                    text,
                    100,
                    initial_indent="  ",
                    subsequent_indent="  ",
                    break_on_hyphens=False,
                    break_long_words=False,
                )
            )
