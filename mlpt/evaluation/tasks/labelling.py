"""Classification and tagging in every language: by a model's own head, or else by a probe that learns from one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, Literal

import numpy as np

from mlpt.data.labelled.examples import Labelled, Tagged
from mlpt.data.labelled.spellings import usual_spellings
from mlpt.data.labelled.tags import are_entity_tags, entities
from mlpt.evaluation.findings import Findings, typical, upper_and_lower
from mlpt.evaluation.floors import label_standing, label_tallies
from mlpt.evaluation.labelled_sets import LabelledSet
from mlpt.evaluation.metrics.classification import entity_f1, tag_accuracy
from mlpt.evaluation.overlap import Part, picked, unseen_lines
from mlpt.evaluation.results import Scored, Spread, Transfer
from mlpt.evaluation.subject import Subject, listed
from mlpt.evaluation.tasks.linear_head import LinearHead, train_head
from mlpt.inference.embedding import embed, embed_words
from mlpt.inference.prediction import labels_of
from mlpt.support.console import say
from mlpt.support.errors import UserError

Examples = Sequence[Labelled | Tagged]
Task = LabelledSet[Labelled] | LabelledSet[Tagged]
Labels = Sequence[Sequence[str]]  # for each example, its one label or the tags of its words
Predictor = Callable[[Examples, str], list[Labels]]  # given their language; from one head, or a probe for each seed
_METRICS = {True: entity_f1, False: tag_accuracy}  # by whether the labels mark entities


def check_task(task: Task, findings: Findings) -> None:
    """Refuse what could only give scores without meaning."""
    everything = chain(task.train, task.dev, *task.tests.values())
    if len({len(example.texts) for example in everything if isinstance(example, Labelled)}) > 1:
        raise UserError(f"{task.name} mixes single sentences and pairs. Give each task its own --classification.")
    if len(known := _names(task.train)) == 1:
        raise UserError(f"{task.name} has only one label to train on in '{task.trained_on}'. Check its columns.")
    for language, examples in task.tests.items() if known else ():
        own = _names(examples)
        if unseen := ", ".join(sorted(own - known)[:5]):
            problem = f"{task.name} has test labels in '{language}' that its training data lacks: {unseen}."
            if not own & known:
                raise UserError(f"{problem} Spell them alike in all files.")
            findings.note(f"{problem} They count as errors.")


def measure_labelling(subject: Subject, task: Task, findings: Findings) -> None:
    everything = _test_examples(task)
    if not any(findings.wants((_measure(everything), task.name, language)) for language in task.tests):
        return
    if has_head := subject.has_head_for(everything):
        predict = _own_head(subject, task, findings)
    elif task.dev and subject.readable([task.trained_on], findings):
        if subject.labeller:
            findings.note(f"The head of {subject.name} is for another task than {task.name}, so a probe is scored.")
        predict = _probes(subject, task, findings.settings.seeds)
    else:
        return
    runs = {language: predict(task.tests[language], language) for language in subject.readable(task.tests, findings)}
    trained_on = None if has_head and not subject.has_learned(task.train) else task.trained_on
    add_labelling(subject, task, runs, findings, "head" if has_head else "probe", trained_on)


def add_labelling(
    subject: Subject,
    task: Task,
    runs: Mapping[str, Sequence[Labels]],
    findings: Findings,
    scored_by: Literal["head", "probe"],
    trained_on: str | None,
) -> None:
    """Score the predictions of each seed in each language. `trained_on` is None unless they learned from `task`."""
    everything, taught = _test_examples(task), {_text(example) for example in task.train}
    measure, by_entity, tests, scores = _measure(everything), _has_entities(task), {}, {}
    for language, predictions in runs.items():
        examples: Any = task.tests[language]
        part = Part(measure, task.name, {language: [" ".join(example.texts) for example in examples]})
        on_all_lines = partial(label_tallies, predictions[0], _labels(examples), by_entity)
        is_taught = np.array([_text(example) in taught for example in examples])
        if not (kept := unseen_lines(subject, part, findings, on_all_lines, is_taught, bool(trained_on))):
            continue
        examples, predictions = picked(examples, kept), [picked(run, kept) for run in predictions]
        gold = _labels(examples)
        standing = label_standing(predictions, gold, by_entity)
        scored = findings.scored(part.key, subject.name, standing, by_probe=scored_by == "probe")
        tests[language] = Scored(**scored, typical=_typical(examples, predictions[0], by_entity))
        scores[language] = np.array([_METRICS[by_entity](run, gold) for run in predictions])
        shown = {"text": list(map(_text, examples)), "right": _shown(examples, gold)}
        shown[f"by {subject.name}" + ", with a probe" * (scored_by == "probe")] = _shown(examples, predictions[0])
        findings.show(measure, f"{task.name}, {language}", shown)
    if not tests:
        return

    home, abroad = scores.get(trained_on or ""), [own for key, own in scores.items() if key != trained_on]
    others = np.mean(abroad, 0) if abroad and trained_on else None
    floor = next(iter(tests.values())).scores["entity_f1" if by_entity else "accuracy"].floor
    assert floor is not None
    row = Transfer(
        model=subject.name,
        set=task.name,
        metric="entity F1" if by_entity else "accuracy",
        scored_by=scored_by,
        trained_on=trained_on,
        layer=subject.layer if scored_by == "probe" else None,
        majority=floor.value,
        tests=tests,
        languages={language: Spread.of(own.tolist()) for language, own in scores.items()},
        others=None if others is None else Spread.of(others.tolist()),
        gap=None if others is None or home is None else Spread.of((home - others).tolist()),
    )
    getattr(findings.results, measure).append(row)


def _own_head(subject: Subject, task: Task, findings: Findings) -> Predictor:
    """It answers as `predict` does, but spells its labels as the test files do."""
    model, asked = subject.labeller, _names(_test_examples(task))
    assert model is not None
    say(f"{subject.name}: labelling {task.name} with its own head")
    own = model.transformer.config.labels
    usual = usual_spellings([*asked, *own], model.transformer.config.label_unit == "words")
    as_asked = {usual[label]: label for label in asked}
    spellings = {label: as_asked.get(usual[label], label) for label in own}
    if unknown := sorted(asked - {*spellings.values()}):
        findings.note(f"The head of {subject.name} never answers {listed(unknown)}, which {task.name} asks for.")
    return lambda examples, language: [
        [[spellings[label] for label in labels] for labels in labels_of(model, examples, language)]
    ]


def _probes(subject: Subject, task: Task, seeds: int) -> Predictor:
    say(f"{subject.name}: training probes for {task.name} on {task.trained_on}")
    names, metric = sorted(_names(task.train)), _METRICS[_has_entities(task)]

    def predict(head: LinearHead, features: np.ndarray, examples: Examples) -> Labels:
        labels = (names[index] for index in head.predict(features).tolist())
        return [list(islice(labels, len(example.labels))) for example in examples]

    features, dev_features = (_features(subject, examples, task.trained_on) for examples in (task.train, task.dev))
    numbers, dev_gold = {name: number for number, name in enumerate(names)}, _labels(task.dev)
    classes = np.array([numbers[label] for labels in _labels(task.train) for label in labels])
    heads = [
        train_head(features, classes, seed, lambda head: metric(predict(head, dev_features, task.dev), dev_gold))
        for seed in range(seeds)
    ]

    def predict_with_each(examples: Examples, language: str) -> list[Labels]:
        features = _features(subject, examples, language)
        return [predict(head, features, examples) for head in heads]

    return predict_with_each


def _typical(examples: Examples, predicted: Labels, by_entity: bool) -> dict[str, dict[str, str]]:
    gold = _labels(examples)
    answers = {"The model": _shown(examples, predicted, by_entity), "Correct": _shown(examples, gold, by_entity)}
    texts = {"Text": list(map(_text, examples)), **answers}
    if isinstance(examples[0], Labelled):
        places = range(len(gold))
        good, bad = ([at for at in places if (predicted[at][0] == gold[at][0]) == wanted] for wanted in (True, False))
        return typical(texts, good, bad)
    # A sentence with nothing to find shows nothing.
    lines = [at for at, tags in enumerate(gold) if not by_entity or entities(tags)]
    qualities = [_METRICS[by_entity]([predicted[at]], [gold[at]]) for at in lines]
    upper, lower = upper_and_lower(qualities)
    good, bad = [lines[at] for at in upper if qualities[at]], [lines[at] for at in lower if qualities[at] < 100]
    return typical(texts if by_entity else answers, good, bad)


def _features(subject: Subject, examples: Examples, language: str) -> np.ndarray:
    """A row for each label."""
    encoder = subject.reading(language)
    if sentences := [example.words for example in examples if isinstance(example, Tagged)]:
        return np.concatenate(embed_words(encoder, sentences, subject.layer))
    sides = zip(*(example.texts for example in examples if isinstance(example, Labelled)), strict=True)
    first, *rest = (embed(encoder, texts, subject.layer) for texts in sides)
    # A linear head cannot compare two vectors, so it is given their comparison, as in InferSent.
    return np.hstack([first, rest[0], np.abs(first - rest[0]), first * rest[0]]) if rest else first


def _labels(examples: Examples) -> Labels:
    return [example.labels for example in examples]


def _test_examples(task: Task) -> Examples:
    return [example for examples in task.tests.values() for example in examples]


def _measure(examples: Examples) -> str:
    return "tagging" if isinstance(examples[0], Tagged) else "classification"


def _has_entities(task: Task) -> bool:
    examples = [*task.train, *_test_examples(task)]
    return isinstance(examples[0], Tagged) and are_entity_tags(_names(examples))


def _names(examples: Examples) -> set[str]:
    return set(chain.from_iterable(_labels(examples)))


def _text(example: Labelled | Tagged) -> str:
    return " ".join(example.words) if isinstance(example, Tagged) else "\n".join(example.texts)


def _shown(examples: Examples, labels: Labels, only_entities: bool = False) -> list[str]:
    def one(example: Labelled | Tagged, own: Sequence[str]) -> str:
        if isinstance(example, Labelled):
            return own[0]
        if only_entities:
            spans = sorted(entities(own), key=lambda span: span[1])
            return "; ".join(f"{' '.join(example.words[a:b])} ({kind})" for kind, a, b in spans) or "(nothing)"
        return " ".join(word if tag == "O" else f"{word}/{tag}" for word, tag in zip(example.words, own, strict=True))

    return list(map(one, examples, labels))
