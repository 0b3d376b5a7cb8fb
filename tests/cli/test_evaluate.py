import json
import random
import shutil

import pytest
import sacrebleu
from selenium.webdriver.common.by import By

from mlpt.cli.main import run
from mlpt.model.stored import Model
from tests.toy import toy_transformer
from tests.training.jobs import DIGITS_RUN, NUMBERS, write_numbers

pytestmark = pytest.mark.xdist_group("evaluate")
MARKUP, ARABIC = "<script>document.title='run'</script><b>one</b> &amp;", "واحد اثنان ثلاثة."


def write_tasks(folder):
    for language, words in NUMBERS.items():
        for split, count in (("train", 200), ("dev", 40), ("test", 60)):
            dice = random.Random(split)
            rows = [dice.choices(range(10), k=5) for _ in range(count)]
            classes = (f"{' '.join(words[digit] for digit in row)},{0 in row}\n" for row in rows)
            tags = ("".join(f"{words[digit]} {'O' if digit > 2 else 'B-LOW'}\n" for digit in row) for row in rows)
            for name, text in (("zero/{}.csv", "text,label\n" + "".join(classes)), ("low/{}.txt", "\n".join(tags))):
                path = folder / name.format(f"{language}/{split}")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    shutil.copytree(DIGITS_RUN.parent, folder, dirs_exist_ok=True)
    trained = Model.load(DIGITS_RUN)
    untrained = toy_transformer(vocab_size=len(trained.vocabulary), max_length=32)
    Model(untrained, trained.vocabulary, trained.target_languages).save(folder / "<i>untrained")
    files = write_numbers(folder, "test", NUMBERS, 60, seed=7)
    write_tasks(folder)
    (folder / "odd.en").write_text(f"{MARKUP}\ntwo\nthree\nfour\n")
    (folder / "odd.ar").write_text(f"{ARABIC}\nاثنان\nثلاثة\nأربعة\n")
    words = "evaluate", "run", "<i>untrained", "--out", "out", "--parallel", *files, "--parallel", "odd.en", "odd.ar"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert run([*map(str, words), "--classification", "zero", "--tagging", "low", "--beam", "1"]) == 0
    return folder


def rows(folder, measure, **wanted):
    found = json.loads((folder / "out/results.json").read_text())[measure]
    return [row for row in found if wanted.items() <= row.items()]


def test_directions_are_told_apart_and_scored_as_sacrebleu_does(folder):
    trained = rows(folder, "translation", model="run")
    kinds = {(row["source"], row["target"], row["kind"]) for row in trained if "en" not in row.values()}
    assert kinds == {(*pair, kind) for pair in (("de", "sw"), ("sw", "de")) for kind in ("zero-shot", "pivot")}
    assert sum(row["kind"] == "supervised" for row in trained) == 4
    for row in rows(folder, "translation"):
        output, references = (
            path.read_text().splitlines() for path in (folder / "out" / row["file"], folder / f"test.{row['target']}")
        )
        assert row["scores"]["bleu"]["value"] == pytest.approx(sacrebleu.corpus_bleu(output, [references]).score)
        assert row["scores"]["chrf"]["value"] == pytest.approx(sacrebleu.corpus_chrf(output, [references]).score)


def test_a_trained_model_beats_an_untrained_one_on_every_measure(folder):
    good, bad = (row["scores"] for row in rows(folder, "translation", source="en", target="de"))
    assert good["bleu"]["low"] > 80 > bad["bleu"]["high"] and bad["bleu"]["p_first"] < 0.01
    assert good["wrong_language"]["value"] == 0
    good, bad = (row["scores"]["cosine"]["value"] for row in rows(folder, "retrieval", source="de", target="sw"))
    assert good > 90 > 30 > bad
    good, bad = (row["loss"] for row in rows(folder, "mlm", language="de"))
    assert good < 3 < bad
    for measure in ("classification", "tagging"):
        good, bad = rows(folder, measure)
        assert good["others"]["mean"] > 85 > bad["others"]["mean"] and good["gap"]["mean"] < bad["gap"]["mean"]
    assert good["metric"] == "entity F1" and len(good["gap"]["seeds"]) == 3


def test_an_earlier_evaluation_is_not_overwritten(folder, capfd):
    assert run(["evaluate", str(DIGITS_RUN), "--out", str(folder / "out"), "--mono", str(folder / "test.en")]) == 2
    assert "exists already" in capfd.readouterr().err


def test_in_a_browser_markup_stays_text_arabic_runs_right_to_left_and_pictures_load(folder, browser):
    browser.get((folder / "out/report.html").as_uri())
    assert browser.title == "Evaluation: run, <i>untrained"
    assert not browser.find_elements(By.CSS_SELECTOR, "script, b, i")
    cells = {cell.get_property("textContent"): cell for cell in browser.find_elements(By.CSS_SELECTOR, ".example td")}
    assert [cells[text].value_of_css_property("direction") for text in (MARKUP, ARABIC)] == ["ltr", "rtl"]
    for section in ("layers", "embeddings", "losses"):
        widths = [
            image.get_property("naturalWidth") for image in browser.find_elements(By.CSS_SELECTOR, f"#{section} img")
        ]
        assert widths and all(widths)
    assert browser.find_elements(By.CSS_SELECTOR, ".heat .trained")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
