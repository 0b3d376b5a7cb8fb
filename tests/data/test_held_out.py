import random

from tests.data.helpers import pairs, prepared, sentences, stored, write, write_pairs


def numbers(texts):
    return {text.rpartition("-")[2] for text in texts}


def test_monolingual_translations_and_variants_hold_out_the_same_lines(tmp_path):
    english = sentences("en", 1000)
    british = [line.replace("red", "crimson") for line in english]
    files = [write(tmp_path / "a.eng", english), write(tmp_path / "a.eng-GB", british)]
    store = prepared(tmp_path, mono=[*files, write(tmp_path / "a.deu", sentences("de", 1000))])
    held = numbers(stored(store, "de", "valid"))
    assert 48 <= len(held) <= 52
    assert numbers(stored(store, "en", "valid")) == held
    assert not held & numbers(stored(store, "en") + stored(store, "de"))


def test_corpora_that_share_a_side_hold_out_the_same_sentences_in_any_order(tmp_path):
    rows = pairs(600)
    corpora = [
        write_pairs(tmp_path, random.Random(code).sample(rows, len(rows)), code, code) for code in ("de", "nl", "sv")
    ]
    store = prepared(tmp_path, parallel=corpora)
    held = numbers(stored(store, "en", "valid"))
    assert 15 < len(held) < 45
    assert all(numbers(stored(store, code, "valid")) == held for code in ("de", "nl", "sv"))
    assert not store.manifest.dropped


def test_a_held_out_sentence_leaves_every_training_corpus(tmp_path):
    mono = write(tmp_path / "news.en", reversed(sentences("en", 400)))
    store = prepared(tmp_path, parallel=[write_pairs(tmp_path, pairs(400))], mono=[mono])
    train, valid = set(stored(store, "en")), set(stored(store, "en", "valid"))
    assert not train & valid
    assert train | valid == set(sentences("en", 400))


def test_the_split_is_capped_over_all_files_of_a_language(tmp_path):
    store = prepared(tmp_path, mono=[write(tmp_path / f"{seed}.en", sentences("en", 6000, seed)) for seed in (0, 1)])
    assert len(stored(store, "en", "valid")) == 400


def test_only_languages_without_validation_files_are_split(tmp_path):
    mono = [write(tmp_path / f"a.{code}", sentences(code, 20)) for code in ("en", "de")]
    store = prepared(tmp_path, mono=mono, valid=[[write(tmp_path / "val.en", ["Given."])]])
    assert stored(store, "en", "valid") == ["Given."]
    assert len(stored(store, "de", "valid")) == 1


def test_blank_lines_do_not_move_the_split(tmp_path):
    lines = sentences("en", 100)
    plain, spaced = write(tmp_path / "a.en", lines), write(tmp_path / "b.en", [f"{line}\n " for line in lines])
    assert prepared(tmp_path, mono=[plain]).fingerprint == prepared(tmp_path, mono=[spaced]).fingerprint
