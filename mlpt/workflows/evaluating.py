"""How good models are on test data, beside their floors and their parents."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import PositiveInt

from mlpt.data.labelled.examples import read_labelled, read_tagged
from mlpt.evaluation.findings import Findings
from mlpt.evaluation.labelled_sets import labelled_set, language_label
from mlpt.evaluation.results import MEASURES, ModelFacts, Results, Settings
from mlpt.evaluation.subject import History, Subject
from mlpt.evaluation.suite import Suite, measure_all, write
from mlpt.evaluation.text_sets import mono_set, parallel_sets, tatoeba_sets
from mlpt.inference.encoder import ModelEncoder
from mlpt.inference.hub_encoder import encoder_of
from mlpt.interop.exported import ExportDescription, ExportedTranslator, is_export
from mlpt.interop.families import was_a_translator
from mlpt.interop.hub import hub_name, is_imported
from mlpt.interop.loading import load_model
from mlpt.model.stored import Model
from mlpt.model.trained_on import Parent
from mlpt.model.transformer import outline
from mlpt.support.errors import UserError, suggest
from mlpt.support.outputs import new_output
from mlpt.text.languages import canonical, is_variety
from mlpt.training.run.lineage import history_of, parent_of, run_of
from mlpt.workflows.calls import Corpora, Files, Location, Words, grouped, listed, workflow


@workflow
def evaluate(
    models: Files,
    out: Location | None = None,
    *,
    parallel: Corpora = (),
    mono: Files = (),
    tatoeba: Location | None = None,
    classification: Corpora = (),
    tagging: Corpora = (),
    columns: Words = (),
    only: Words = (),
    languages: Words = (),
    directions: Words = (),
    supervised: Words = (),
    train_language: Words = (),
    parent: Location | bool = True,
    layer: int | Sequence[int] = (),
    pivot: str = "en",
    beam: PositiveInt = 4,
    seeds: PositiveInt = 3,
    limit: PositiveInt | None = None,
    verbose: bool = False,
) -> Results:
    """Measure one model, run, export or `hf:NAME`, or several against the first. Returns what results.json holds.

    Args:
        out: A new or empty folder for results.json, report.html and the translations. Without it, nothing is written.
        parallel: Line-aligned files or a table, or a list of such sets: translation, retrieval, probe and MLM.
        mono: Monolingual files: probe and MLM.
        tatoeba: The folder of LASER's Tatoeba files: retrieval, probe and MLM.
        classification: A folder or files of labelled sentences or sentence pairs, or a list of such sets.
        tagging: The same for CoNLL-U, or a word and its tag on each line.
        columns: The titles of the text or pair, then of the label.
        only: Some of translation, retrieval, classification, tagging, probe and mlm.
        languages: Only these, beside the pivot and the training language.
        directions: Such as "de-fr". By default all; among more than 6 languages, those with the pivot.
        supervised: The trained directions of models whose run folder is not at hand.
        train_language: Probes train on the first of these that a task has. By default, English.
        parent: The model to set beside each score, or False for none. By default, the one that each started from.
        layer: For all models, or one for each. By default, where languages lie closest.
        pivot: The language that zero-shot directions are also translated through.
        beam: 1 is greedy.
        seeds: How many probes are trained for each task.
        limit: At most this many sentences of each file.
        verbose: Show progress on standard error.
    """
    if not models:
        raise UserError("There is no model to evaluate. Name one or more.")
    if not (parallel or mono or tatoeba or classification or tagging):
        flags = "--parallel, --mono, --tatoeba, --classification, --tagging"
        raise UserError(f"There is no test data. Name some with {flags}.")
    measures = listed(only) or MEASURES
    if unknown := [measure for measure in measures if measure not in MEASURES]:
        raise UserError(f"There is no measure {unknown[0]}. {suggest(unknown[0], MEASURES)}")
    with new_output(Path(out)) if out else nullcontext() as draft:
        # All are opened before the work starts, so that a mistake in the last does not show after hours.
        subjects = _subjects(listed(models), [layer] if isinstance(layer, int) else layer or [None])
        varieties = _varieties(subjects)
        wanted, trained = (_directions(listed(each), varieties) for each in (directions, supervised))
        subjects = [subject.having_learned(trained) for subject in subjects]
        pivot, chosen = canonical(pivot, varieties), {language_label(name, varieties) for name in listed(languages)}
        scope = {"measures": measures, "directions": wanted, "pivot": pivot, "varieties": varieties}
        findings = Findings(Settings.model_validate(scope | {"beam": beam, "seeds": seeds, "limit": limit}))

        suite, with_pivot = Suite(), chosen and chosen | {pivot}
        for files in grouped(parallel):
            suite.texts.extend(parallel_sets(files, with_pivot, findings))
        if mono:
            suite.texts.append(mono_set(listed(mono), with_pivot, findings))
        if tatoeba:
            suite.tatoeba.extend(tatoeba_sets(Path(tatoeba), chosen, findings))
        sources = [language_label(code) for code in listed(train_language or "en")]
        read_table = partial(read_labelled, columns=listed(columns))
        for paths in grouped(classification) if "classification" in measures else ():
            suite.classification.append(labelled_set(paths, read_table, sources, chosen, findings, subjects))
        for paths in grouped(tagging) if "tagging" in measures else ():
            suite.tagging.append(labelled_set(paths, read_tagged, sources, chosen, findings, subjects))
        if absent := sorted(chosen - suite.languages()):
            raise UserError(f"No test set has '{absent[0]}'. Check its code, or remove it from --languages.")
        measure_all(subjects, _introduce(listed(models), subjects, parent, findings), suite, findings)
        if draft:
            write(findings, draft)
    return findings.results


def _subjects(specs: Sequence[str], layers: Sequence[int | None]) -> list[Subject]:
    if len(layers) not in (1, len(specs)):
        raise UserError(f"--layer has {len(layers)} numbers for {len(specs)} models. Give one, or one for each.")
    subjects = []
    for place, spec in enumerate(specs):
        subject = _subject(spec, layers[place % len(layers)])
        subjects.append(replace(subject, name=f"{spec} ({place + 1})") if specs.count(spec) > 1 else subject)
    return subjects


def _subject(spec: str, layer: int | None = None) -> Subject:
    opened = load_model(spec, device=None)
    native, trained_on = opened.native, opened.trained_on()
    if isinstance(native, ExportedTranslator):
        return Subject(spec, None, 0, translator=native, trained_on=trained_on)
    encoder = encoder_of(opened)
    try:
        layer = encoder.check_layer(encoder.neutral_layer if layer is None else layer)
    except UserError as error:
        raise UserError(f"{spec}: {error} --layer also takes a number for each model.") from None
    history = History() if is_imported(spec) else history_of(Path(spec))
    if isinstance(native, Model) and was_a_translator(native):
        history = replace(history, is_complete=False)
    translator = native if isinstance(native, Model) and native.target_languages else None
    labeller = opened.for_prediction() if opened.labels else None
    return Subject(spec, encoder, layer, history, translator, labeller, trained_on)


def _introduce(
    specs: Sequence[str], subjects: list[Subject], parent: Location | bool, findings: Findings
) -> list[Subject]:
    """Put each model's facts into the results. Returns their parents, as far as those are not among the models."""
    known = {_identity(spec): subject for spec, subject in reversed(list(zip(specs, subjects, strict=True)))}
    named = None if isinstance(parent, bool) else Parent(name=str(parent))
    for spec, subject in zip(specs, subjects, strict=True):
        name = problem = None
        try:
            own = parent_of(spec, subject.trained_on) if parent is True else named
            if own and (identity := _identity(own.name)) != _identity(spec):
                found = known.get(identity) or _subject(own.name)
                _check_is_unchanged(found, own.fingerprint)
                name = known.setdefault(identity, found).name
        except UserError as error:
            if parent is not True:
                raise
            problem = str(error)
            findings.note(f"{subject.name} is not compared with its parent. {error} Name the parent with --parent.")
        findings.results.models.append(_facts(spec, subject, name, problem))
    return [found for found in known.values() if all(found is not subject for subject in subjects)]


def _check_is_unchanged(parent: Subject, fingerprint: str | None) -> None:
    if fingerprint and isinstance(parent.encoder, ModelEncoder) and parent.encoder.model.fingerprint != fingerprint:
        raise UserError(f"{parent.name} has other weights than when the run started from it.")


def _identity(spec: str) -> str:
    """Equal for a run and its model, however their paths are written."""
    return spec if is_imported(spec) else str(run_of(Path(spec)) or Path(spec).resolve())


def _facts(spec: str, subject: Subject, parent: str | None, problem: str | None) -> ModelFacts:
    export = ExportDescription.read(folder) if is_export(folder := Path(hub_name(spec))) else None
    if encoder := subject.encoder:
        parameters, layers = encoder.parameters, encoder.layers
    else:
        assert export and subject.translator
        weights = outline(export.model, len(subject.translator.vocabulary)).parameters()
        parameters, layers = sum(weight.numel() for weight in weights), export.model.encoder_layers
    return ModelFacts(
        name=subject.name,
        parameters=parameters,
        layers=layers,
        layer=subject.layer if encoder else None,
        curves=subject.history.curves,
        export=f"{export.precision} export for {export.library}" if export else None,
        parent=parent,
        parent_problem=problem,
    )


def _varieties(subjects: Sequence[Subject]) -> tuple[str, ...]:
    """Such as pt-BR, where a translator has a tag for it."""
    tags = (tag for each in subjects if each.translator for tag in each.translator.vocabulary.appended_languages)
    return tuple(sorted({*filter(is_variety, tags)}))


def _directions(texts: Sequence[str], varieties: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    return tuple(dict.fromkeys(_direction(text, varieties) for text in texts))


def _direction(text: str, varieties: tuple[str, ...]) -> tuple[str, str]:
    """`de-fr`, `deu_Latn-fra` or `zh-Hant-en`. A script has four letters, so only one cut gives two languages."""
    words = text.split("-")
    for cut in reversed(range(1, len(words))):
        with suppress(UserError):
            if not words[cut].isupper() or len(words) == 2:  # not the region of fa-AF
                return canonical("-".join(words[:cut]), varieties), canonical("-".join(words[cut:]), varieties)
    raise UserError(f"'{text}' is not a direction. Write two language codes with a hyphen, as in de-fr.")
