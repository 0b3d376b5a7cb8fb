"""Scores of predicted classes and tags, from 0 to 100."""

from collections.abc import Sequence

from mlpt.data.labelled.tags import entities

Sentences = Sequence[Sequence[str]]


def accuracy(predicted: Sequence[object], gold: Sequence[object]) -> float:
    return 100 * sum(bool(ours == theirs) for ours, theirs in zip(predicted, gold, strict=True)) / max(1, len(gold))


def tag_accuracy(predicted: Sentences, gold: Sentences) -> float:
    return accuracy(*([tag for tags in sentences for tag in tags] for sentences in (predicted, gold)))


def entity_f1(predicted: Sentences, gold: Sentences) -> float:
    """Micro-averaged, as seqeval has it: an entity is right if its type and both its ends are."""
    right = total = 0
    for ours, theirs in zip(map(entities, predicted), map(entities, gold), strict=True):
        right += len(ours & theirs)
        total += len(ours) + len(theirs)
    return 200 * right / max(1, total)
