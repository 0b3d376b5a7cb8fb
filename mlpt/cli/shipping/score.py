"""`mlpt score`: BLEU, chrF and ROUGE of a file of translations."""

__lazy_modules__ = ["mlpt.evaluation.metrics.translation", "mlpt.evaluation.scored_files", "mlpt.text.languages"]

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.evaluation.metrics.translation import TITLES, score
from mlpt.evaluation.scored_files import read_scored
from mlpt.text.languages import canonical


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("hypotheses", type=Path, metavar="HYPOTHESES")
    parser.add_argument(
        "references", type=Path, nargs="+", metavar="REFERENCES", help="several files, or one with tabs between"
    )
    parser.add_argument("--lang", required=True, help="the language of the files, which picks BLEU's tokeniser")
    parser.add_argument("--json", action="store_true")


def run(arguments: Namespace) -> None:
    language = canonical(arguments.lang)
    hypotheses, references, *alternatives = read_scored(arguments.hypotheses, arguments.references)
    scores = score(hypotheses, references, language, alternatives)
    if arguments.json:
        print(json.dumps(scores))
    else:
        for key, title in TITLES.items():
            print(f"{title:7} {scores[key]:6.2f}  {scores.get(f'{key}_signature', '')}".rstrip())
