"""`mlpt evaluate`: how well models transfer across languages, side by side."""

__lazy_modules__ = [
    "mlpt.cli.shipping.run_history",
    "mlpt.support.console",
    "mlpt.data.labelled.examples",
    "mlpt.evaluation.labelled_sets",
    "mlpt.evaluation.report.page",
    "mlpt.evaluation.subject",
    "mlpt.evaluation.suite",
    "mlpt.evaluation.report.tables",
    "mlpt.evaluation.text_sets",
    "mlpt.support.outputs",
    "mlpt.text.languages",
]

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from mlpt.cli.applying.encoders import MODEL_HELP, NEUTRAL_LAYER_HELP, open_encoder, positive
from mlpt.cli.shipping.run_history import read_history
from mlpt.data.labelled.examples import read_labelled, read_tagged
from mlpt.evaluation.labelled_sets import labelled_set, language_label
from mlpt.evaluation.report.page import REPORT, signatures
from mlpt.evaluation.report.tables import details, summary
from mlpt.evaluation.results import MEASURES, Findings, Results, Settings
from mlpt.evaluation.subject import History, Subject
from mlpt.evaluation.suite import Suite, evaluate, write
from mlpt.evaluation.text_sets import mono_set, parallel_sets, tatoeba_sets
from mlpt.interop.hub import is_imported
from mlpt.support.console import print_table, say
from mlpt.support.errors import UserError
from mlpt.support.outputs import new_output
from mlpt.text.languages import canonical

_DATA_FLAGS = "parallel", "mono", "tatoeba", "classification", "tagging"


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help=f"{MODEL_HELP}; others are tested against the first")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")

    data = parser.add_argument_group("test data", "Repeat --parallel, --classification or --tagging for more sets.")
    one_set = partial(data.add_argument, nargs="+", action="append", default=[])
    one_set("--parallel", metavar="FILE", help="line-aligned files or a table: translation, retrieval, probe and MLM")
    one_set("--classification", metavar="PATH", help="a folder or files of labelled sentences or sentence pairs")
    one_set("--tagging", metavar="PATH", help="a folder or files in CoNLL-U, or with a word and its tag on each line")
    data.add_argument("--mono", nargs="+", action="extend", default=[], metavar="FILE", help="probe and MLM")
    data.add_argument("--tatoeba", type=Path, metavar="DIR", help="LASER's Tatoeba files: retrieval, probe and MLM")
    data.add_argument("--columns", nargs="+", default=[], metavar="TITLE", help="of the text or pair, then the label")

    scope = parser.add_argument_group("what to measure")
    several = partial(scope.add_argument, nargs="+", action="extend", default=[])
    several("--only", choices=MEASURES, metavar="MEASURE", help=f"from: {', '.join(MEASURES)}")
    several("--languages", metavar="LANG", help="only these, beside the pivot and the training language")
    several("--directions", metavar="SRC-TGT", help="default: all; among more than 6 languages, those with the pivot")
    several("--supervised", metavar="SRC-TGT", help="the trained directions of models whose run folder is not at hand")
    several("--train-language", metavar="LANG", help="heads train on the first that a task has (default: en)")
    several("--layer", type=int, metavar="N", help=f"for all models, or one for each (default: {NEUTRAL_LAYER_HELP})")
    scope.add_argument("--pivot", default="en", metavar="LANG", help="default: %(default)s")
    scope.add_argument("--beam", type=positive, default=4, metavar="N", help="1 is greedy (default: %(default)s)")
    scope.add_argument("--seeds", type=positive, default=3, metavar="N", help="for heads (default: %(default)s)")
    scope.add_argument("--limit", type=positive, metavar="N", help="use at most N sentences of each file")
    parser.add_argument("--json", action="store_true", help="print results.json in place of the tables")


def run(arguments: Namespace) -> None:
    if not any(getattr(arguments, flag) for flag in _DATA_FLAGS):
        raise UserError(f"There is no test data. Name some with {', '.join(f'--{flag}' for flag in _DATA_FLAGS)}.")
    settings = Settings(
        measures=arguments.only or MEASURES,
        directions=tuple(dict.fromkeys(map(_direction, arguments.directions))),
        pivot=canonical(arguments.pivot),
        beam=arguments.beam,
        seeds=arguments.seeds,
        limit=arguments.limit,
    )
    findings = Findings(settings)
    with new_output(arguments.out) as draft:
        suite, subjects = _suite(arguments, findings), _subjects(arguments)
        evaluate(subjects, suite, findings)
        write(findings, draft)
    if arguments.json:
        print(findings.results.model_dump_json())
    else:
        _print_tables(findings.results)
    say(f"Wrote {arguments.out / Results.FILE} and {arguments.out / REPORT}.")


def _suite(arguments: Namespace, findings: Findings) -> Suite:
    chosen, measures = set(map(language_label, arguments.languages)), findings.settings.measures
    with_pivot = chosen and chosen | {findings.settings.pivot}
    suite = Suite()
    for files in arguments.parallel:
        suite.texts.extend(parallel_sets(files, with_pivot, findings))
    if arguments.mono:
        suite.texts.append(mono_set(arguments.mono, with_pivot, findings))
    if arguments.tatoeba:
        suite.tatoeba.extend(tatoeba_sets(arguments.tatoeba, chosen, findings))
    sources = [language_label(code) for code in arguments.train_language or ["en"]]
    read_table = partial(read_labelled, columns=arguments.columns)
    for paths in arguments.classification if "classification" in measures else ():
        suite.classification.append(labelled_set(paths, read_table, sources, chosen, findings))
    for paths in arguments.tagging if "tagging" in measures else ():
        suite.tagging.append(labelled_set(paths, read_tagged, sources, chosen, findings))
    if absent := sorted(chosen - suite.languages()):
        raise UserError(f"No test set has '{absent[0]}'. Check its code, or remove it from --languages.")
    return suite


def _subjects(arguments: Namespace) -> list[Subject]:
    """All are opened before the work starts, so that a mistake in the last does not show after hours."""

    specs, layers = arguments.models, arguments.layer or [None]
    if len(layers) not in (1, len(specs)):
        raise UserError(f"--layer has {len(layers)} numbers for {len(specs)} models. Give one, or one for each.")
    supervised, subjects = frozenset(map(_direction, arguments.supervised)), []
    for place, spec in enumerate(specs):
        encoder, layer = open_encoder(spec), layers[place % len(layers)]
        try:
            layer = encoder.check_layer(encoder.neutral_layer if layer is None else layer)
        except UserError as error:
            raise UserError(f"{spec}: {error} --layer also takes a number for each model.") from None
        history = History() if is_imported(spec) else read_history(Path(spec))
        if supervised and not history.is_complete:
            history = replace(history, directions=history.directions | supervised, is_complete=True)
        name = f"{spec} ({place + 1})" if specs.count(spec) > 1 else spec
        subjects.append(Subject(name, encoder, layer, history))
    return subjects


def _direction(text: str) -> tuple[str, str]:
    """`de-fr`, `deu_Latn-fra` or `zh-Hant-en`. A script has four letters, so only one cut gives two languages."""

    words = text.split("-")
    for cut in reversed(range(1, len(words))):
        with suppress(UserError):
            if not words[cut].isupper() or len(words) == 2:  # not the region of fa-AF
                return canonical("-".join(words[:cut])), canonical("-".join(words[cut:]))
    raise UserError(f"'{text}' is not a direction. Write two language codes with a hyphen, as in de-fr.")


def _print_tables(results: Results) -> None:
    # The summary comes last, so that it stays on the screen.
    for table in (*details(results), summary(results)):
        print(f"{table.title}. {table.remark}")
        print_table(table.header, table.aligned_rows())
        print()
    for signature in signatures(results):
        print(signature)
