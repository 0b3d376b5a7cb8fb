"""`mlpt score`: BLEU, chrF and ROUGE of a file of translations, beside another system's and the floor."""

__lazy_modules__ = [
    "mlpt.evaluation.floors",
    "mlpt.evaluation.metrics.translation",
    "mlpt.evaluation.results",
    "mlpt.evaluation.scored_files",
    "mlpt.support.console",
    "mlpt.text.languages",
]

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from mlpt.evaluation.floors import FEWEST_SENTENCES, against_copying, compared, estimated
from mlpt.evaluation.metrics.translation import TITLES, summed_up, tallies
from mlpt.evaluation.results import SIGNIFICANT
from mlpt.evaluation.scored_files import read_scored
from mlpt.support.console import print_table
from mlpt.text.languages import canonical

_DECIDING = "bleu", "chrf", "chrf_pp"


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("hypotheses", type=Path, metavar="HYPOTHESES")
    parser.add_argument(
        "references",
        type=Path,
        nargs="+",
        metavar="REFERENCES",
        help="several files, one with tabs between, or a WMT test set in .xml or .sgm",
    )
    parser.add_argument("--lang", required=True, help="the language of the files, which picks BLEU's tokeniser")
    parser.add_argument("--source", type=Path, metavar="FILE", help="the untranslated text, whose score is the floor")
    parser.add_argument("--compare", type=Path, metavar="FILE", help="another system's translations, to test against")
    parser.add_argument("--json", action="store_true")


def run(arguments: Namespace) -> None:
    language, paths = canonical(arguments.lang), [*filter(None, (arguments.hypotheses, arguments.compare))]
    (hypotheses, *other), (references, *alternatives), source = read_scored(
        paths, arguments.references, language, arguments.source
    )
    own = tallies(hypotheses, references, language, alternatives)
    scores: dict[str, Any] = summed_up(own) | {"sentences": len(hypotheses)}
    rivals = {name: texts for name, texts in (("compared", other and other[0]), ("floor", source)) if texts}
    estimates, verdicts = estimated(own) if rivals else {}, []
    for name, texts in rivals.items():
        theirs = estimated(tallies(texts, references, language, alternatives))
        scores[name] = {key: {"value": theirs[key].value, "p": estimates[key].p_value(theirs[key])} for key in TITLES}
        if name == "floor":
            standing = against_copying(len(hypotheses), estimates, theirs)
            scores["verdict"] = standing.verdict
            verdicts.append(f"{paths[0]} {compared(standing.verdict, standing.floor)}.")
        else:
            verdicts += _differences(scores, *paths)
    if arguments.json:
        print(json.dumps(scores))
    elif rivals:
        _print_comparison(scores, paths)
        print("", *verdicts, sep="\n")
    else:
        for key, title in TITLES.items():
            print(f"{title:7} {scores[key]:6.2f}  {scores.get(f'{key}_signature', '')}".rstrip())


def _differences(scores: dict[str, Any], first: Path, second: Path) -> list[str]:
    if scores["sentences"] < FEWEST_SENTENCES:
        return [f"With fewer than {FEWEST_SENTENCES} sentences, no difference can be called significant."]
    outcomes: dict[str, list[str]] = {}
    for key in _DECIDING:
        better, worse = (first, second) if scores[key] > scores["compared"][key]["value"] else (second, first)
        is_significant = scores["compared"][key]["p"] < SIGNIFICANT
        outcome = (
            f"{better} is significantly better than {worse}" if is_significant else "the difference is not significant"
        )
        outcomes.setdefault(outcome, []).append(TITLES[key])
    return [f"By {', '.join(titles)}: {outcome}." for outcome, titles in outcomes.items()]


def _print_comparison(scores: dict[str, Any], paths: list[Path]) -> None:
    names = {name: title for name, title in (("compared", paths[-1]), ("floor", "copied source")) if name in scores}
    header = ["", str(paths[0]), *(text for title in names.values() for text in (str(title), "p"))]
    rows = [[title, f"{scores[key]:.2f}"] for key, title in TITLES.items()]
    for name in names:
        for row, rival in zip(rows, scores[name].values(), strict=True):
            row += f"{rival['value']:.2f}", f"{rival['p']:.3f}"
    print_table(header, rows)
    print("", *(f"{TITLES[key]:7} {scores[f'{key}_signature']}" for key in _DECIDING), sep="\n")
