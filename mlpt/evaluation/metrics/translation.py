"""Translation scores from 0 to 100: sacreBLEU's own BLEU, chrF and chrF++, and ROUGE."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from mlpt.evaluation.metrics import rouge
from mlpt.evaluation.metrics.bootstrap import Tally
from mlpt.text.languages import script_of
from mlpt.text.scripts import UNSPACED_SCRIPTS

TITLES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "chrf_pp": "chrF++",
    "rouge_1": "ROUGE-1",
    "rouge_2": "ROUGE-2",
    "rouge_l": "ROUGE-L",
}


def bleu_tokenizer(language: str) -> str:
    """Where a script puts no space between words, the default tokeniser would score whole sentences."""
    script = script_of(language)
    if script in ("Hans", "Hant", "Hani"):
        return "zh"
    return "char" if script in (*UNSPACED_SCRIPTS, "Jpan") else "13a"


def bleu(hypotheses: Sequence[str], references: Sequence[str], language: str) -> float:
    """Corpus BLEU alone, which is far cheaper than `score`."""
    return _bleu_metric(language).corpus_score(list(hypotheses), [list(references)]).score


def score(
    hypotheses: Sequence[str], references: Sequence[str], language: str, alternatives: Sequence[Sequence[str]] = ()
) -> dict[str, float | str]:
    return summed_up(tallies(hypotheses, references, language, alternatives))


def summed_up(found: Mapping[str, Tally]) -> dict[str, float | str]:
    """Each score, and sacreBLEU's signatures as NAME_signature."""
    signatures = {f"{name}_signature": tally.signature for name, tally in found.items() if tally.signature}
    return {**{name: tally.value for name, tally in found.items()}, **signatures}


def tallies(
    hypotheses: Sequence[str], references: Sequence[str], language: str, alternatives: Sequence[Sequence[str]] = ()
) -> dict[str, Tally]:
    """Each score of TITLES by sentence, ready for resampling.

    `alternatives` are further sets of references, in which a blank stands for none.
    """
    choices = [[*filter(None, own)] or [""] for own in zip(references, *alternatives, strict=True)]
    rouges = np.empty((len(choices), len(rouge.NAMES)))
    for line, (hypothesis, own) in enumerate(zip(hypotheses, choices, strict=True)):
        rouges[line] = np.max([rouge.rouge(hypothesis, reference) for reference in own], 0)
    metrics: dict[str, BLEU | CHRF]
    metrics = {"bleu": _bleu_metric(language), "chrf": CHRF(), "chrf_pp": CHRF(word_order=2)}
    found = {name: _sacrebleu_tally(metric, hypotheses, choices) for name, metric in metrics.items()}
    return found | {name: Tally.mean_of(values) for name, values in zip(rouge.NAMES, rouges.T, strict=True)}


def _bleu_metric(language: str) -> BLEU:
    return BLEU(tokenize=bleu_tokenizer(language), force=True)


def _sacrebleu_tally(metric: BLEU | CHRF, hypotheses: Sequence[str], choices: list[list[str]]) -> Tally:
    # The two halves of `corpus_score`, which sacreBLEU's own significance tests call in the same way. It keeps the
    # n-grams of all the references that it is given, 30 kB for a sentence, so it is given one at a time.
    rows = (
        metric._extract_corpus_statistics([hypothesis], [[reference] for reference in own])[0]
        for hypothesis, own in zip(hypotheses, choices, strict=True)
    )
    counts = np.fromiter(chain.from_iterable(rows), np.int32).reshape(len(choices), -1)
    sizes = set(map(len, choices))
    metric.num_refs = sizes.pop() if len(sizes) == 1 else -1  # which the signature shows as "var"
    return Tally(
        counts,
        lambda sums: metric._compute_score_from_stats([round(total) for total in sums]).score,
        str(metric.get_signature()),
    )
