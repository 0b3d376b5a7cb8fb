"""`mlpt transfer`: fine-tune on one language and test on all, over several seeds."""

__lazy_modules__ = ["mlpt.workflows.transferring"]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.arguments import MODEL_HELP, add_list, keywords, positive
from mlpt.cli.shipping.evaluate import show_results
from mlpt.workflows.transferring import transfer


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.epilog = "Settings such as train.lr=2e-5 may stand anywhere. Running the same command again resumes."
    parser.set_defaults(settings=[])
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the report, and each seed's run")
    add_list(parser, "--classification", "PATH", "a folder or files of labelled sentences or sentence pairs")
    add_list(parser, "--tagging", "PATH", "a folder or files in CoNLL-U, or with a word and its tag on each line")
    parser.add_argument("--columns", nargs="+", default=[], metavar="TITLE", help="of the text or pair, then the label")
    parser.add_argument("--train-language", default="en", metavar="LANG", help="default: en, or the only one")
    add_list(parser, "--languages", "LANG", "test only these, beside the training language")
    parser.add_argument("--seeds", type=positive, default=3, metavar="N", help="default: %(default)s")
    parser.add_argument("--limit", type=positive, metavar="N", help="use at most N examples of each file")
    parser.add_argument("--recipe", default="task", help="a name or a YAML file (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print results.json in place of the tables")


def run(arguments: Namespace) -> None:
    show_results(transfer(**keywords(arguments, "json")), arguments)
