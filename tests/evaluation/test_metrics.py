import pytest
import sacrebleu

from mlpt.evaluation.metrics.translation import bleu_tokenizer, score


def test_scores_are_sacrebleus_defaults():
    hypotheses = ["Ein Mann fährt ein rotes Fahrrad.", "Zwei Hunde spielen im Schnee", ""]
    references = ["Ein Mann fährt ein blaues Fahrrad.", "Zwei Hunde spielen im tiefen Schnee.", "Es regnet."]
    scores = score(hypotheses, references, "de")
    assert 0 < scores["bleu"] == sacrebleu.corpus_bleu(hypotheses, [references]).score
    assert 0 < scores["chrf"] == sacrebleu.corpus_chrf(hypotheses, [references]).score
    assert "tok:13a" in scores["bleu_signature"]


@pytest.mark.parametrize(
    ("language", "tokenizer"),
    {"zh": "zh", "zh-Hant": "zh", "yue": "zh", "ja": "char", "km": "char", "bo": "char", "ko": "13a"}.items(),
)
def test_the_tokenizer_suits_the_script(language, tokenizer):
    assert bleu_tokenizer(language) == tokenizer


@pytest.mark.parametrize(
    ("language", "hypothesis", "reference"),
    [
        ("zh", "我们今天下午去公园散步", "我们明天下午去公园散步"),
        ("ja", "私は今日の午後に公園へ行きます", "私は明日の午後に公園へ行きます"),
        ("th", "วันนี้เราไปเดินเล่นที่สวน", "พรุ่งนี้เราไปเดินเล่นที่สวน"),
    ],
)
def test_a_near_miss_without_spaces_scores_well(language, hypothesis, reference):
    assert 60 < score([hypothesis], [reference], language)["bleu"] < 100
