"""Translation scores from 0 to 100: sacreBLEU's own BLEU, chrF and chrF++, and ROUGE."""

from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from mlpt.evaluation import rouge
from mlpt.evaluation.bootstrap import Tally
from mlpt.inference.words import UNSPACED_SCRIPTS
from mlpt.text.languages import script_of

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


def score(hypotheses: Sequence[str], references: Sequence[str], language: str) -> dict[str, float | str]:
    """Each score of TITLES, and sacreBLEU's signatures as NAME_signature."""
    found = tallies(hypotheses, references, language)
    signatures = {f"{name}_signature": tally.signature for name, tally in found.items() if tally.signature}
    return {**{name: tally.value for name, tally in found.items()}, **signatures}


def tallies(hypotheses: Sequence[str], references: Sequence[str], language: str) -> dict[str, Tally]:
    """Each score of TITLES by sentence, ready for resampling."""
    rouges = np.array([rouge.rouge(*pair) for pair in zip(hypotheses, references, strict=True)])
    metrics: dict[str, BLEU | CHRF]
    metrics = {"bleu": _bleu_metric(language), "chrf": CHRF(), "chrf_pp": CHRF(word_order=2)}
    found = {name: _sacrebleu_tally(metric, hypotheses, references) for name, metric in metrics.items()}
    return found | {name: Tally.mean_of(values) for name, values in zip(rouge.NAMES, rouges.T, strict=True)}


def _bleu_metric(language: str) -> BLEU:
    return BLEU(tokenize=bleu_tokenizer(language), force=True)


def _sacrebleu_tally(metric: BLEU | CHRF, hypotheses: Sequence[str], references: Sequence[str]) -> Tally:
    # The two halves of `corpus_score`, which sacreBLEU's own significance tests call in the same way.
    counts = np.array(metric._extract_corpus_statistics(list(hypotheses), [list(references)]))
    return Tally(
        counts,
        lambda sums: metric._compute_score_from_stats([round(total) for total in sums]).score,
        str(metric.get_signature()),
    )
