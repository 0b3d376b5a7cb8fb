"""The record of what a model was trained on: what it answers, and that it follows the model."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlpt import workflows
from mlpt.data.inputs import Inputs
from mlpt.data.labelled.encoding import TaskData
from mlpt.data.store import Store
from mlpt.interop.loading import load_model
from mlpt.model.stored import Model
from mlpt.model.trained_on import HASHES, MOST_HASHES, Coverage, Parent, TrainedOn, sentence_hashes
from mlpt.support.errors import UserError
from mlpt.training.distributed.world import World
from mlpt.training.run import recording
from mlpt.training.setup.opening import Job, open_job
from tests.interop.hub_models import save_public_model
from tests.training.jobs import DIGITS_RUN, ROOT, write_numbers

DIGITS = DIGITS_RUN.parent / "data"  # of format version 1
PUBLIC = ROOT / "tests/formats/public-v3"


def holding(*texts):
    return TrainedOn(Coverage()).extended(sentence_hashes(texts), Coverage())


def texts_of(split, folder=DIGITS):
    return [text for row in Store(folder).examples(split) for text in row.values()]


def recorded(job):
    opened = open_job(job)
    return recording.record_of(opened.curriculum, opened.parent, World(0, 1, torch.device("cpu"), None), lambda: None)


def model_with(record, folder, source=DIGITS_RUN):
    replace(Model.load(source), trained_on=record).save(folder)
    return folder


@given(st.lists(st.text(min_size=1), min_size=1))
def test_nothing_that_was_recorded_is_missed(texts):
    assert holding(*texts).has(texts).all()


def test_case_spacing_punctuation_and_the_division_into_lines_do_not_matter():
    record = holding(
        "Ng'ombe wako shambani.", "It rained. Dr. Oti came at 5! We left.", "Good night.", "下雨了。走吧。"
    )
    seen = ["NG ’ OMBE  wako shambani", "Dr. Oti came at 5", "we left", "We left. Good night.", "走吧。"]
    unseen = ["Ng'ombe wako", "We left. Good day.", "Dr. Oti came at 6!", ""]
    assert record.has(seen + unseen).tolist() == [True] * len(seen) + [False] * len(unseen)


def test_the_size_and_the_false_matches_are_as_stated():
    record = TrainedOn().extended(np.random.default_rng(0).integers(1 << 40, size=1 << 20, dtype=np.uint64), Coverage())
    assert len(record.packed) <= 4 * (1 << 20) + 1024 and len(record) > 0.999 * (1 << 20)
    assert MOST_HASHES / 2**40 == 1 / 65_536 and sentence_hashes(map(str, range(100))).max() >> 39 == 1
    assert record.has([f"sentence {number}" for number in range(20_000)]).sum() <= 1


def test_the_stored_hashes_keep_their_meaning():
    record = load_model(ROOT / "tests/formats/model-v4").trained_on()
    assert record.has(["the LAZY dog", "Mbwa analala", "A lazy dog."]).tolist() == [True, True, False]


def test_what_a_tokeniser_alters_is_still_found():
    vocabulary = load_model(PUBLIC / "model").tokenizer()
    texts = "the lazy ‹ዉ› dog", "the ዉሻ ዉሻዉሻ ዉሻዉሻ"
    read = [vocabulary.decode(ids) for ids in vocabulary.encode(texts)]
    assert not holding(*read).has(texts).any()
    assert replace(holding(*read), vocabulary=vocabulary).has(texts).tolist() == [True, False]


@pytest.mark.parametrize("spec", [DIGITS_RUN, ROOT / "tests/formats/export-v1", f"hf:{PUBLIC}/export"])
def test_a_model_of_an_earlier_release_says_that_it_cannot_tell(spec):
    record = load_model(spec).trained_on()
    assert not len(record) and record.doubts(["en"]) == ["This model has no record of what it was trained on."]


def test_a_public_parent_is_named_as_unknown(tmp_path):
    folder = shutil.copytree(PUBLIC / "export", tmp_path / "theirs", ignore=shutil.ignore_patterns("mlpt*"))
    pairs = Inputs(parallel=[list(map(str, write_numbers(tmp_path, "own", ["en", "sw"], 10, 0)))])
    record = recorded(Job(tmp_path / "run", pairs, "finetune", ("sampling.replay_share=0",), init=f"hf:{folder}"))
    assert record.has((tmp_path / "own.sw").read_text().splitlines()).all()
    assert record.doubts(["sw"]) == ["What theirs was trained on is unknown."]


def test_damage_is_refused_and_a_deleted_record_is_unknown(tmp_path):
    folder = model_with(holding("one"), tmp_path / "model")
    (folder / HASHES).write_bytes((folder / HASHES).read_bytes()[:-1] + b"?")
    with pytest.raises(UserError, match="missing or damaged"):
        Model.load(folder)
    (folder / Coverage.FILE).unlink()
    assert Model.load(folder).trained_on == TrainedOn()


def test_a_run_records_its_training_text_and_no_other(tmp_path):
    record = recorded(Job(tmp_path, DIGITS, "tiny"))
    assert record.has(texts_of("train")).all() and not record.has(texts_of("valid")).any()
    assert not record.doubts(["en", "de", "sw"])


def test_labelled_text_and_the_records_of_parent_and_teacher_are_added(tmp_path):
    (tmp_path / "task.en.tsv").write_text("text\tlabel\none and two\todd\ntwo and two\teven\n")
    parent, teacher = (model_with(holding(name), tmp_path / name) for name in ("parent", "teacher"))
    options = {"task": [tmp_path / "task.en.tsv"], "init": parent, "in_process": True}
    workflows.train(tmp_path / "run", settings=["train.steps=1"], **options)
    record = load_model(tmp_path / "run").trained_on()
    assert len(record) == 3 and record.has(["One and two.", "two and two", "parent"]).all()
    record = recorded(Job(tmp_path / "student", DIGITS, "recover", init=parent, teacher=teacher))
    assert record.has(["parent", "teacher"]).all() and not record.doubts(["en"])


@pytest.mark.parametrize("parent", ["own", "mmbert"])
def test_labelled_pairs_and_tagged_words_are_found_as_an_evaluation_asks_for_them(parent, tmp_path):
    init = DIGITS_RUN if parent == "own" else save_public_model(tmp_path, parent)[0]
    files = {
        "pairs.en.tsv": "premise\thypothesis\tlabel\none and two\tsix\todd\nTwo. And two!\tfour\teven\n",
        "words.en.txt": "one O\nand O\ntwo B-X\nsix O\n\nTwo O\n. O\nAnd O\ntwo B-X\n! O\nfour O\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        task = TaskData.read([str(tmp_path / name)], [])
        record = recorded(Job(tmp_path / f"{name}.run", None, "task", init=str(init), task=task))
        asked = ["one and two six", "Two. And two! four", "one and two four six"]
        assert replace(record, vocabulary=load_model(init).tokenizer()).has(asked).tolist() == [True, True, False]


def test_replay_is_recorded_but_for_the_test_sentences_that_it_leaves_out(tmp_path):
    kept_out, *replayed = [row["de"] for row in Store(DIGITS).examples("train") if "de" in row]
    (tmp_path / "test.de").write_text(kept_out)
    pairs = [list(map(str, write_numbers(tmp_path, "own", ["en", "sw"], 10, 0)))]
    data = Inputs(parallel=pairs, test=[[str(tmp_path / "test.de")]])
    record = recorded(Job(tmp_path / "run", data, "finetune", init=DIGITS_RUN, replay=(DIGITS,)))
    assert record.has(replayed).all() and not record.has([kept_out]).any()
    assert record.doubts(["de"]) == ["A model that this one learned from has no record of what it was trained on."]


def test_corpora_for_which_there_is_no_room_are_named_and_never_read(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MOST_HASHES", 150)
    record = recorded(Job(tmp_path, DIGITS, "tiny"))
    smallest = [row["sw"] for row in Store(DIGITS).examples("train") if len(row) == 1]
    assert len(record) == len(smallest) and record.has(smallest).all()
    assert record.doubts(["fr", "deu_Latn"]) == [
        "This model was trained on more text in deu_Latn than its record has room for."
    ]
    assert not record.doubts(["fr"])


def test_replaying_a_parents_data_takes_no_room(tmp_path, monkeypatch):
    parent = model_with(before := recorded(Job(tmp_path / "first", DIGITS, "tiny")), tmp_path / "parent")
    monkeypatch.setattr(recording, "MOST_HASHES", len(before) + 60)
    pairs = Inputs(parallel=[list(map(str, write_numbers(tmp_path, "own", ["en", "sw"], 10, 77)))])
    record = recorded(Job(tmp_path / "run", pairs, "finetune", init=parent, replay=(DIGITS,)))
    assert len(record) > len(before) and not record.doubts(["en", "de", "sw"])


@pytest.mark.slow
def test_it_follows_a_model_through_pruning_and_both_exports(tmp_path):
    elder = Parent(name="runs/elder")
    whole, small = model_with(holding("from before").with_parent(elder), tmp_path / "whole"), tmp_path / "small"
    settings = ["train.steps=1", "valid.sentences=2"]
    workflows.prune(whole, small, amount=0.1, data=DIGITS, settings=settings, in_process=True)
    for library in ("ctranslate2", "transformers"):
        workflows.export(small, tmp_path / library, format=library)
    pairs = [text for row in Store(DIGITS).examples("train") if len(row) == 2 for text in row.values()]
    for spec in (small, tmp_path / "ctranslate2", f"hf:{tmp_path}/transformers"):
        record = load_model(spec).trained_on()
        assert record.has(["from before", *pairs]).all() and not record.has(texts_of("valid")).any()
        assert not record.doubts(["en", "de"]) and record.coverage.parent == elder
