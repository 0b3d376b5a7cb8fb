import json
import random
import tracemalloc

import pytest
import sacrebleu

from mlpt.cli.main import run
from mlpt.evaluation.metrics.translation import score
from tests.data.helpers import sentences, write

OUTPUT = ["The bus is late again today.", "Please close the garden gate.", "We sat under the old tree."]
FIRST = ["Today the bus is late once more.", "Please shut the garden gate.", "We were sitting under an old tree."]


@pytest.fixture
def scored(tmp_path, capsys):
    def outcome(*files):
        paths = [write(tmp_path / f"{number}.txt", lines) for number, lines in enumerate(files)]
        status, printed = run(["score", "--lang", "en", "--json", *paths]), capsys.readouterr()
        return printed.err if status == 2 else json.loads(printed.out)

    return outcome


def joined(*columns):
    return ["\t".join(cells) for cells in zip(*columns, strict=True)]


def test_a_second_reference_counts_in_a_column_as_in_a_file(scored):
    scores = scored(OUTPUT, joined(FIRST, OUTPUT))
    assert scores == scored(OUTPUT, FIRST, OUTPUT)
    assert [scores[key] for key in ("bleu", "chrf", "rouge_l")] == pytest.approx([100] * 3)


@pytest.mark.parametrize("seed", range(5))
def test_any_number_of_references_scores_as_in_sacrebleu(scored, seed):
    draw, hypotheses = random.Random(seed), sentences("en", 20, seed)
    references = [sentences("en", 20, seed + 10 * number) for number in range(1, 2 + seed)]
    references[1:] = [[line if draw.random() < 0.8 else None for line in own] for own in references[1:]]
    scores = scored(hypotheses, joined(*([line or "" for line in own] for own in references)))
    for key, metric in {"bleu": sacrebleu.BLEU(), "chrf_pp": sacrebleu.CHRF(word_order=2)}.items():
        assert scores[key] == metric.corpus_score(hypotheses, references).score
        assert scores[f"{key}_signature"] == str(metric.get_signature())


@pytest.mark.parametrize(
    ("output", "references"),
    [
        (OUTPUT, [FIRST[0].replace(" ", "\t", 1), *FIRST[1:]]),
        (OUTPUT, joined(FIRST, [""] * 3)),
        (joined(["-0.5", "-0.25", "-1.0"], OUTPUT), joined("123", FIRST)),
        ([*OUTPUT, "  "], FIRST),
        ([*OUTPUT, "  "], [*FIRST, "", "\t"]),
    ],
)
def test_stray_tabs_numbers_and_blank_lines_change_no_score(scored, output, references):
    assert scored(output, references) == scored(OUTPUT, FIRST)


def test_a_test_set_in_sgml_is_scored_without_its_markup(scored, tmp_path, capsys):
    marked = write(tmp_path / "ref.sgm", ["<doc>", *(f"<seg>{line}</seg>" for line in FIRST), "</doc>"])
    expected = scored(OUTPUT, FIRST)
    assert run(["score", "--lang", "en", "--json", str(tmp_path / "0.txt"), marked]) == 0
    assert json.loads(capsys.readouterr().out) == expected


@pytest.mark.parametrize(
    ("output", "references", "message"),
    [
        (OUTPUT, [*joined(FIRST, OUTPUT)[:2], FIRST[2]], "line 3: 0 tabs, where most lines have 1"),
        (joined(FIRST, OUTPUT), OUTPUT, "0.txt has 2 columns"),
        (OUTPUT, FIRST[:2], "1.txt has 2 lines"),
        (OUTPUT, [""] * 3, "1.txt holds no text"),
        (["word " * 100_001], ["word"], "line 1: over the limit of 500,000 characters"),
    ],
)
def test_doubtful_files_are_refused(scored, output, references, message):
    assert message in scored(output, references)


def test_a_sentence_takes_under_3_kb_so_that_100000_stay_under_400_mb():
    hypotheses, references = sentences("en", 500, seed=1), sentences("en", 500, seed=2)
    score(["Warm up."], ["Warm up."], "en")
    tracemalloc.start()
    try:
        score(hypotheses, references, "en")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 3000 * len(hypotheses)
