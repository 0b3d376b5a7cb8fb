"""Sentence retrieval: how often a sentence's nearest neighbour in another language is its translation."""

from functools import lru_cache

import numpy as np

from mlpt.evaluation.findings import Findings, typical
from mlpt.evaluation.floors import against_chance, estimated
from mlpt.evaluation.metrics.bootstrap import Tally
from mlpt.evaluation.overlap import Part, picked, unseen_lines
from mlpt.evaluation.results import Retrieval
from mlpt.evaluation.subject import Subject
from mlpt.evaluation.text_sets import ALL_DIRECTIONS_UP_TO, TextSet
from mlpt.inference.embedding import embed_layers
from mlpt.inference.neighbours import nearest
from mlpt.support.console import say

SCORINGS = "cosine", "centred", "margin"


def retrieve(queries: np.ndarray, documents: np.ndarray, scoring: str) -> np.ndarray:
    """The index of each query's best document. `centred` is the cosine once each language has lost its mean."""
    if scoring == "centred":
        queries, documents = queries - queries.mean(0), documents - documents.mean(0)
    return nearest(queries, documents, margin=scoring == "margin")[1][:, 0]


def measure_retrieval(subject: Subject, text_set: TextSet, findings: Findings) -> None:
    @lru_cache(ALL_DIRECTIONS_UP_TO)
    def vectors(language: str) -> np.ndarray:
        say(f"{subject.name}: embedding {text_set.name}, {language}")
        encoder = subject.reading(language)
        return embed_layers(encoder, text_set.texts[language], range(encoder.layers + 1))

    readable = {*subject.readable(text_set.texts, findings)}
    # A direction comes next to its reverse, so that each language is embedded once however many there are.
    for source, target in sorted(filter(readable.issuperset, text_set.directions(findings.settings)), key=sorted):
        lines = text_set.shared_lines(source, target)
        part = Part("retrieval", text_set.name, {own: picked(text_set.texts[own], lines) for own in (source, target)})
        if findings.wants(part.key):
            _record(
                subject, part, list(zip(vectors(source)[:, lines], vectors(target)[:, lines], strict=True)), findings
            )


def _record(subject: Subject, part: Part, layers: list[tuple[np.ndarray, np.ndarray]], findings: Findings) -> None:
    """A sentence that was trained on is not asked for, but stays among the candidates."""
    (source, queries), (target, documents) = part.texts.items()
    found = {scoring: np.array([retrieve(*layer, scoring) for layer in layers]) for scoring in SCORINGS}
    # A sentence that stands twice is right in either place.
    identities = np.unique(np.array(documents, object), return_inverse=True)[1]
    right = {scoring: 100 * (identities[indexes] == identities) for scoring, indexes in found.items()}

    def tallies(lines: list[int] | slice = slice(None)) -> dict[str, Tally]:
        return {scoring: Tally.mean_of(hits[subject.layer, lines]) for scoring, hits in right.items()}

    if not (kept := unseen_lines(subject, part, findings, tallies)):
        return
    best, is_right = picked(documents, found["cosine"][subject.layer].tolist()), right["cosine"][subject.layer]
    good, bad = ([line for line in kept if bool(is_right[line]) == wanted] for wanted in (True, False))
    row = Retrieval(
        model=subject.name,
        set=part.set,
        source=source,
        target=target,
        layer=subject.layer,
        by_layer={scoring: hits[:, kept].mean(1).tolist() for scoring, hits in right.items()},
        typical=typical({"Text": queries, "The model found": best, "Its translation": documents}, good, bad),
        **findings.scored(part.key, subject.name, against_chance(len(kept), estimated(tallies(kept)), len(documents))),
    )
    findings.results.retrieval.append(row)
    shown = {"query": queries, "its translation": documents, f"found by {subject.name}": best}
    findings.show("retrieval", f"{part.set}, {row.direction}", {key: picked(own, kept) for key, own in shown.items()})
