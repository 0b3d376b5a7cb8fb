import json
import random
import tracemalloc
from pathlib import Path

import pytest
import sacrebleu
from sacrebleu.dataset.wmt_xml import WMTXMLDataset

from mlpt.cli.main import run
from mlpt.evaluation.metrics.translation import bleu, score
from mlpt.evaluation.scored_files import read_scored
from mlpt.text.normalize import normalize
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


def side(tag, attributes, lines):
    segments = "".join(f'<seg id="{number}">{line}</seg>\n' for number, line in enumerate(lines, 1))
    return f"<{tag} {attributes}>\n{segments}</{tag}>\n"


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    """Among a WMT test set from German, whose second document has no reference, and the same texts as plain files."""
    monkeypatch.chdir(tmp_path)
    names = "source", "first", "second", "output"
    texts = {name: sentences("de" if name == "source" else "en", 24, seed) for seed, name in enumerate(names)}
    texts["better"] = texts["first"][:12] + texts["output"][12:]
    for name, lines in texts.items():
        write(tmp_path / name, lines)
    write(tmp_path / "output-of-all", [*texts["output"][:20], "Unscored.", *texts["output"][20:]])
    parts = {"a": slice(20), "b": slice(20, None)}
    documents = [
        f'<doc id="{name}" origlang="de">{side("src", "lang='de'", texts["source"][part])}'
        + "".join(side("ref", f"lang='en' translator='{who}'", texts[who][part]) for who in ("first", "second"))
        + "</doc>"
        for name, part in parts.items()
    ]
    unreferenced = f'<doc id="x" origlang="de">{side("src", "lang='de'", ["Ungewertet."])}</doc>'
    write(tmp_path / "test.xml", ["<dataset>", documents[0], unreferenced, documents[1], "</dataset>"])

    def sgml(kind, *authors, order="ab"):
        found = (side("doc", f'sysid="{who}" docid="{at}"', texts[who][parts[at]]) for who in authors for at in order)
        return [f"<{kind}>", *found, f"</{kind}>"]

    write(tmp_path / "references.sgm", sgml("refset", "first", "second"))
    write(tmp_path / "source.sgm", sgml("srcset", "source"))
    write(tmp_path / "reordered.sgm", sgml("tstset", "output", order="ba"))
    write(tmp_path / "partial.sgm", sgml("tstset", "output", order="a"))

    def outcome(words):
        status, printed = run(["score", "--lang", "en", *words.split()]), capsys.readouterr()
        return printed.err if status == 2 else json.loads(printed.out) if "--json" in words else printed.out

    return outcome


def test_wmt_files_score_as_their_plain_texts_do_with_every_reference_and_the_floor(command):
    expected = command("output first second --source source --json")
    assert "nrefs:2" in expected["bleu_signature"]
    assert expected["floor"]["chrf"]["value"] == command("source first second --json")["chrf"]
    for files in ("output test.xml", "output-of-all test.xml", "reordered.sgm references.sgm --source source.sgm"):
        assert command(f"{files} --json") == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("partial.sgm references.sgm", "partial.sgm lacks segment 1 of the document 'b'"),
        ("references.sgm first", "has several texts: ref first, ref second"),
        ("output test.xml --lang fr", "no reference in fr, only text in de and en"),
        ("output first --compare output-of-all", "output-of-all has 25 lines"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(command, words, message):
    assert message in command(words)


def test_two_systems_and_the_floor_get_a_verdict_in_words(command):
    assert "BLEU, chrF, chrF++: better is significantly better than output." in command("output first --compare better")
    printed = command("source first --compare source --source source")
    assert "the difference is not significant" in printed and "source is no better than copying" in printed


def test_a_real_test_set_scores_as_sacrebleu_unwraps_it(corpora, tmp_path):
    path = corpora / "formats/wmt-xml/sample-src-ref.xml"
    fields = WMTXMLDataset._unwrap_wmt21_or_later(str(path))
    output = [*fields["ref:A"][:500], *fields["src"][500:]]
    scored = read_scored([Path(write(tmp_path / "output", output))], [path], "ha")
    assert bleu(scored.systems[0], scored.references[0], "ha") == sacrebleu.corpus_bleu(output, [fields["ref:A"]]).score
    assert scored.source == list(map(normalize, fields["src"]))
