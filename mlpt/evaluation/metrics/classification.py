"""Scores of predicted classes and tags, from 0 to 100."""

from collections.abc import Iterable, Sequence

Sentences = Sequence[Sequence[str]]


def accuracy(predicted: Sequence[object], gold: Sequence[object]) -> float:
    return 100 * sum(bool(ours == theirs) for ours, theirs in zip(predicted, gold, strict=True)) / max(1, len(gold))


def tag_accuracy(predicted: Sentences, gold: Sentences) -> float:
    return accuracy(*([tag for tags in sentences for tag in tags] for sentences in (predicted, gold)))


def entity_f1(predicted: Sentences, gold: Sentences) -> float:
    """Micro-averaged, as CoNLL's scorer has it: an entity is right if its type and both its ends are."""
    right = total = 0
    for ours, theirs in zip(map(entities, predicted), map(entities, gold), strict=True):
        right += len(ours & theirs)
        total += len(ours) + len(theirs)
    return 200 * right / max(1, total)


def entities(tags: Sequence[str]) -> set[tuple[str, int, int]]:
    """The type, start and end of each entity in BIO, IOB1, BIOES or BILOU tags. A stray I- starts one."""
    found: list[tuple[str, int, int]] = []
    is_open = False
    for place, tag in enumerate(tags):
        prefix, _, kind = tag.partition("-")
        if tag != "O":
            continues = is_open and prefix in ("I", "E", "L") and found[-1][0] == kind
            found.append((kind, found.pop()[1] if continues else place, place + 1))
        is_open = prefix in ("B", "I")
    return set(found)


def are_entity_tags(tags: Iterable[str]) -> bool:
    """Whether the tags mark spans, so that `entity_f1` suits them better than `tag_accuracy`."""
    inside = set(tags) - {"O"}
    return bool(inside) and all(tag[:2] in ("B-", "I-", "E-", "S-", "L-", "U-", "B", "I") for tag in inside)
