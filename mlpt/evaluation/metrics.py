"""Translation scores, by sacreBLEU."""

from collections.abc import Sequence

from sacrebleu.metrics import BLEU, CHRF

from mlpt.text.languages import script_of

# These put no space between words, so BLEU's default tokeniser would score whole sentences.
_UNSPACED_SCRIPTS = {"Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Jpan", "Yiii", "Java", "Bali", "Lana"}


def bleu_tokenizer(language: str) -> str:
    script = script_of(language)
    if script in ("Hans", "Hant", "Hani"):
        return "zh"
    return "char" if script in _UNSPACED_SCRIPTS else "13a"


def score(hypotheses: Sequence[str], references: Sequence[str], language: str) -> dict[str, float | str]:
    """Corpus BLEU and chrF, each with its signature."""
    scores: dict[str, float | str] = {}
    for name, metric in {"bleu": BLEU(tokenize=bleu_tokenizer(language), force=True), "chrf": CHRF()}.items():
        scores[name] = metric.corpus_score(list(hypotheses), [list(references)]).score
        scores[f"{name}_signature"] = str(metric.get_signature())
    return scores
