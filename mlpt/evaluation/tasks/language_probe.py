"""How much language identity is left in sentence vectors.

The probe is trained afresh: an adversary's own accuracy proves nothing, since the encoder has learned to outrun it.
"""

import numpy as np

from mlpt.evaluation.findings import Findings
from mlpt.evaluation.floors import against_chance
from mlpt.evaluation.metrics.bootstrap import Tally
from mlpt.evaluation.results import Probe
from mlpt.evaluation.subject import Subject
from mlpt.evaluation.tasks.linear_head import train_head
from mlpt.evaluation.text_sets import TextSet
from mlpt.inference.embedding import embed
from mlpt.inference.neighbours import unit_vectors
from mlpt.support.console import say

_FEWEST_SENTENCES = 4
_PLOTTED_LANGUAGES, _PLOTTED_SENTENCES = 10, 100


def measure_probe(subject: Subject, sample: TextSet, findings: Findings) -> None:
    """Equally many sentences of each language. Translations of one sentence are all for training, or all for test."""
    languages = subject.readable(sample.texts, findings)
    if not languages or not findings.wants(key := ("probe", sample.name, *languages)):
        return None
    count = min(len(sample.texts[language]) for language in languages)
    if len(languages) < 2 or count < _FEWEST_SENTENCES:
        return findings.note(f"{sample.name} has no probe, which needs two languages of {_FEWEST_SENTENCES} sentences.")
    say(f"{subject.name}: probing {sample.name} for its {len(languages)} languages")
    texts = [(subject.reading(language), sample.texts[language][:count]) for language in languages]
    vectors = np.stack([embed(encoder, own, subject.layer) for encoder, own in texts], 1)
    train, test = vectors[::2], vectors[1::2]  # [sentences, languages, width]
    classes = np.arange(len(languages))
    head = train_head(np.concatenate(train), np.tile(classes, len(train)), seed=0)
    right = head.predict(np.concatenate(test)).reshape(len(test), -1) == classes
    points = _project(vectors[:_PLOTTED_SENTENCES, :_PLOTTED_LANGUAGES])
    standing = against_chance(len(test), {"accuracy": Tally.mean_of(100 * right.mean(1)).estimate()}, len(languages))
    row = Probe(
        model=subject.name,
        set=sample.name,
        layer=subject.layer,
        languages=len(languages),
        chance=100 / len(languages),
        accuracy=findings.scored(key, subject.name, standing)["scores"]["accuracy"],
        are_translations=sample.is_parallel,
        points=dict(zip(languages, points.swapaxes(0, 1).round(4).tolist(), strict=False)),
    )
    return findings.results.probe.append(row)


def _project(vectors: np.ndarray) -> np.ndarray:
    """Onto the first two principal components. Unlike t-SNE, this invents no clusters."""
    flat = unit_vectors(np.concatenate(vectors)).numpy().astype(np.float64)
    flat -= flat.mean(0)
    components = np.linalg.eigh(flat.T @ flat).eigenvectors[:, :-3:-1]
    return (flat @ components).reshape(*vectors.shape[:2], 2)
