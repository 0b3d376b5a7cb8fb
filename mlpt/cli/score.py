"""`mlpt score`: BLEU, chrF and ROUGE of a file of translations."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.errors import UserError


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("hypotheses", type=Path, metavar="HYPOTHESES")
    parser.add_argument("references", type=Path, metavar="REFERENCES")
    parser.add_argument("--lang", required=True, help="the language of both files, which picks BLEU's tokeniser")
    parser.add_argument("--json", action="store_true")


def run(arguments: Namespace) -> None:
    from mlpt.corpus.lines import read_lines
    from mlpt.evaluation.metrics import TITLES, score
    from mlpt.text.languages import canonical
    from mlpt.text.normalize import normalize

    language, paths = canonical(arguments.lang), (arguments.hypotheses, arguments.references)
    hypotheses, references = ([normalize(line) for line in read_lines(path)] for path in paths)
    for lines, other in ((hypotheses, references), (references, hypotheses)):
        while len(lines) > len(other) and not lines[-1]:  # blank lines that an editor left at the end
            lines.pop()
    if len(hypotheses) != len(references) or not references:
        raise UserError(
            f"{paths[0]} has {len(hypotheses):,} lines and {paths[1]} has {len(references):,}. "
            "They need one line each for every sentence."
        )
    scores = score(hypotheses, references, language)
    if arguments.json:
        print(json.dumps(scores))
    else:
        for key, title in TITLES.items():
            print(f"{title:7} {scores[key]:6.2f}  {scores.get(f'{key}_signature', '')}".rstrip())
