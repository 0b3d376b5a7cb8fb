import pytest

from mlpt.data.prepare import reading
from mlpt.data.prepare.cleaning import duplicates
from mlpt.data.prepare.cleaning.markup import strip_html
from mlpt.support.errors import UserError
from tests.data.helpers import pairs, prepared, sentences, stored, write, write_pairs


def test_each_drop_is_counted_by_reason_and_language(tmp_path):
    good, valid, test = pairs(5), pairs(2, seed=1), pairs(1, seed=2)
    bad = [
        ("Alone", ""),
        good[0],
        ("This was left as it is.", "This was left as it is."),
        ("A whole sentence that goes on for a good while longer than its other side.", "@@"),
        ("dog " * 600, "Hund " * 600),
        (valid[0][0], valid[0][1] + " anders"),
        test[0],
    ]
    files = {"parallel": [write_pairs(tmp_path, good + bad)], "valid": [write_pairs(tmp_path, valid, "val")]}
    files["test"] = [write_pairs(tmp_path, test, "test")]
    store = prepared(tmp_path, **files)
    assert [(row["en"], row["de"]) for row in store.examples("train")] == good
    assert [(row["en"], row["de"]) for row in store.examples("valid")] == valid
    reasons = {"empty": 1, "duplicate": 1, "copy": 1, "length_ratio": 1, "too_long": 1, "overlap": 2}
    assert store.manifest.dropped == {"en": reasons, "de": reasons}
    untouched = prepared(tmp_path, **files, clean=False, keep_overlap=True)
    assert untouched.manifest.dropped["de"] == {"empty": 1, "too_long": 1}


@pytest.mark.parametrize(
    ("language", "english", "other"),
    [
        (
            "zh",
            "The committee will announce its final decision at the beginning of next week.",
            "委员会下周初宣布决定。",
        ),
        ("th", "The committee will announce its decision next week.", "คณะกรรมการจะประกาศผลการตัดสินใจในช่วงสัปดาห์หน้า"),
        ("sw", "UAE", "Muungano wa Falme za Kiarabu"),
        ("sw", "Sierra Leone", "Sierra Leone"),
        ("de", "3. April 2021", "3. April 2021"),
    ],
)
def test_cleaning_is_fair_to_dense_scripts_and_short_phrases(tmp_path, language, english, other):
    store = prepared(tmp_path, parallel=[write_pairs(tmp_path, [(english, other)], other=language)])
    assert list(store.examples("train")) == [{"en": english, language: other}]


def test_a_multi_way_row_loses_only_its_bad_cell(tmp_path):
    path = write(
        tmp_path / "a.tsv", ["en\tde\tfr", "One\t\tUn", "Left as it is\tLeft as it is\tLaissé tel quel", "\tDrei\t"]
    )
    store = prepared(tmp_path, parallel=[[path]])
    assert list(store.examples("train")) == [
        {"en": "One", "fr": "Un"},
        {"en": "Left as it is", "fr": "Laissé tel quel"},
    ]


def test_duplicates_are_found_across_files_parts_and_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "PART_CHARACTERS", 2000)
    monkeypatch.setattr(duplicates, "RUN_ROWS", 70)
    lines = sentences("en", 150)
    files = [write(tmp_path / "a.en", lines[:100] + lines[:10]), write(tmp_path / "b.eng", lines[50:])]
    store = prepared(tmp_path, mono=files, valid=[[write(tmp_path / "val.en", ["Other."])]])
    assert stored(store, "en") == lines
    assert store.manifest.dropped == {"en": {"duplicate": 60}}


def test_a_pair_for_the_other_direction_is_no_duplicate(tmp_path):
    english, german = write_pairs(tmp_path, pairs(5))
    store = prepared(tmp_path, parallel=[[english, german], [german, english]], one_way=True)
    assert [(shard.languages, shard.directions, shard.rows) for shard in store.shards] == [
        (["en", "de"], [(0, 1)], 5),
        (["de", "en"], [(0, 1)], 5),
    ]


def test_long_text_is_split_between_sentences(tmp_path):
    text = " ".join(sentences("en", 200))
    store = prepared(tmp_path, mono=[write(tmp_path / "a.en", [text])])
    assert " ".join(stored(store, "en")) == text
    assert all(part.endswith(".") for part in stored(store, "en"))
    assert 255 < store.shards[0].longest <= 510


def test_long_text_with_no_spaces_is_not_cut_inside_a_character(tmp_path):
    text = "ᚠᚢᚦ𐌰" * 500
    assert "".join(stored(prepared(tmp_path, mono=[write(tmp_path / "a.en", [text])]), "en")) == text


def test_markup_is_pointed_out_and_stripped_on_request(tmp_path):
    path = write(tmp_path / "a.en", ['<p class="x">Tom &amp; <b>Jerry</b></p><script>a<b</script>'])
    assert any("--strip-html" in note for note in prepared(tmp_path, mono=[path]).manifest.notes)
    assert stored(prepared(tmp_path, mono=[path], strip_html=True), "en") == ["Tom & Jerry"]
    assert strip_html("a < b > c <mask> </s> ?x=1&copy=2") == "a < b > c <mask> </s> ?x=1&copy=2"


def test_a_shifted_stretch_is_mended_in_training_text_and_only_reported_in_validation_text(tmp_path):
    right, (english, german) = pairs(700), zip(*pairs(700), strict=True)
    shifted = [*german[:200], *german[201:401], german[200], *german[401:]]
    files = write_pairs(tmp_path, list(zip(english, shifted, strict=True)))
    store = prepared(tmp_path, parallel=[files], valid=[files], keep_overlap=True)
    trained = [(row["en"], row["de"]) for row in store.examples("train")]
    assert len(trained) > 690 and set(trained) <= set(right)
    moved = [(line.file, line.line, line.partner_line) for line in store.dropped() if line.reason == "realigned"]
    assert moved[:200] == [(files[1], line, line + 1) for line in range(201, 401)]
    assert stored(store, "de", "valid") == shifted
    (note,) = [note for note in store.manifest.notes if "misaligned" in note]
    first, last = map(int, note.split("at lines ")[1].split(",")[0].split("-"))
    assert 150 <= first <= 210 and 390 <= last <= 450
    untouched = prepared(tmp_path, parallel=[files], keep=["realigned", "wrong_pair", "length_ratio"])
    assert untouched.manifest.outcomes == {"kept": 700}


def test_text_in_another_script_is_not_merged_silently(tmp_path):
    cyrillic, latin = write(tmp_path / "a.sr", ["Добар дан"]), write(tmp_path / "b.sr", ["Dobar dan"])
    notes = [note for note in prepared(tmp_path, mono=[cyrillic, latin]).manifest.notes if "script" in note]
    assert len(notes) == 1 and "b.sr" in notes[0]
    assert prepared(tmp_path, mono=[cyrillic, f"srp_Latn={latin}"]).manifest.languages == ("sr", "sr-Latn")


def test_nothing_left_to_train_on_is_an_error(tmp_path):
    files = write_pairs(tmp_path, pairs(5))
    with pytest.raises(UserError, match=r"No training text is left.*10 overlap"):
        prepared(tmp_path, parallel=[files], valid=[files])
