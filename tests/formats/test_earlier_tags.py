"""A model keeps the tags that it was stored with, also where mlpt now spells the language otherwise."""

import json
import shutil

import pytest
import torch

import mlpt
from mlpt.cli.main import run
from mlpt.data.batching.streams import PAIRS
from mlpt.data.inputs import Inputs
from mlpt.data.store import Store
from mlpt.model.stored import Model
from mlpt.training.setup.opening import Job, open_job
from tests.training.jobs import DIGITS_RUN, write_numbers


def with_german_stored_as(tag, folder):
    config = shutil.copytree(DIGITS_RUN / "model", folder) / "config.json"
    config.write_text(config.read_text().replace('"de"', f'"{tag}"'))
    return folder


@pytest.mark.parametrize(("stored", "codes"), [("ko-Hang", ["ko-Hang", "kor_Hang", "ko"]), ("ak", ["twi_Latn", "aka"])])
def test_every_code_that_reached_a_language_still_does(tmp_path, stored, codes):
    model, original = mlpt.load(with_german_stored_as(stored, tmp_path / "model")), mlpt.load(DIGITS_RUN)
    german = original.translate("one two three", "de")
    for code in codes:
        assert model.translate("one two three", code) == german
        assert model.translate(german, "en", source=code) == original.translate(german, "en", source="de")


@pytest.mark.parametrize(("stored", "code", "tag"), [("ko-Hang", "kor_Hang", "ko"), ("ak", "twi_Latn", "tw")])
def test_pruning_keeps_a_language_that_the_data_spells_otherwise(tmp_path, stored, code, tag):
    model, out = with_german_stored_as(stored, tmp_path / "model"), tmp_path / "pruned"
    english, german = write_numbers(tmp_path, "train", ["en", "de"], 100, 0)
    arguments = ["prune", model, "--parallel", english, f"{code}={german}", "--languages", "en", code, "--out", out]
    assert run(list(map(str, arguments))) == 0
    pruned = mlpt.load(out)
    assert set(pruned.target_languages) == {"en", tag}
    assert pruned.translate("one two three", code) == mlpt.load(DIGITS_RUN).translate("one two three", "de")


def finetuning(folder, stored, code, test=(), **options):
    """A job that reads German under `code`, for a model that has it as `stored`."""
    english, german = write_numbers(folder, "train", ["en", "de"], 100, 9)
    data = Inputs(parallel=[[str(english), f"{code}={german}"]], test=list(test))
    return Job(folder / "run", data, "finetune", init=with_german_stored_as(stored, folder / "old"), **options)


def start_of(model, code):
    return model.transformer.state_dict()["embedding"][model.vocabulary.tag(code)]


@pytest.mark.parametrize(
    ("stored", "code", "options", "tags"),
    [
        ("ko-Hang", "kor_Hang", {}, {"en", "ko-Hang", "sw"}),
        ("ko-Hang", "ko", {"trim_vocab": True, "like": "sw"}, {"en", "ko"}),
        ("ak", "twi_Latn", {}, {"en", "ak", "sw", "tw"}),
    ],
)
def test_finetuning_goes_on_from_what_the_model_knew_of_a_language(tmp_path, stored, code, options, tags):
    opened = open_job(finetuning(tmp_path, stored, code, **options))
    vocabulary, pairs = opened.curriculum.vocabulary, opened.curriculum.streams[PAIRS]
    assert set(vocabulary.languages) == tags
    assert torch.equal(start_of(opened.parent, code), start_of(Model.load(DIGITS_RUN), "de"))
    assert vocabulary.languages[vocabulary.language_index(code)] in opened.parent.target_languages
    assert vocabulary.language_index(code) in pairs.languages[~pairs.replayed]
    assert {vocabulary.languages[index] for index in pairs.languages[pairs.replayed].ravel()} <= {"en", "sw"}


def test_replayed_data_shares_the_tag_and_keeps_test_sentences_out(tmp_path):
    manifest = shutil.copytree(DIGITS_RUN.parent / "data", tmp_path / "data") / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"de"', '"ko-Hang"'))
    texts = [row["ko-Hang"] for row in Store(manifest.parent).examples("train") if "ko-Hang" in row]
    (tmp_path / "test.ko").write_text("\n".join(texts))
    job = finetuning(tmp_path, "ko-Hang", "ko", [[str(tmp_path / "test.ko")]], replay=(manifest.parent,))
    curriculum = open_job(job).curriculum
    plan, _ = curriculum.planner.plan(1, [PAIRS], curriculum.planner.first_cursors())
    pairs, korean = plan[PAIRS], curriculum.vocabulary.language_index("ko")
    assert len(curriculum.vocabulary.languages) == 3
    assert {curriculum.store.roles[shard] for shard in pairs.shards[(pairs.languages == korean).any(1)]} == {"own"}


def test_a_run_resumes_with_the_tags_that_it_began_with(tmp_path):
    job = finetuning(tmp_path, "ko-Hang", "ko")
    begun = open_job(job).description
    begun.write(job.out)
    (job.out / "model").mkdir()
    assert open_job(job).description.languages == begun.languages
    begun.model_copy(update={"version": 1, "languages": ()}).write(job.out)
    assert open_job(job).description.languages == (*begun.languages, "ko")


@pytest.mark.parametrize(("stored", "code"), [("ko-Hang", "ko"), ("ak", "tw")])
def test_evaluate_translates_a_language_that_the_test_set_spells_otherwise(tmp_path, capfd, stored, code):
    model = with_german_stored_as(stored, tmp_path / "model")
    english, german = write_numbers(tmp_path, "test", ["en", "de"], 20, 0)
    words = "evaluate", model, "--parallel", english, f"{code}={german}", "--supervised", f"en-{stored}", "--json"
    assert run([*map(str, words), "--only", "translation", "--out", str(tmp_path / "out")]) == 0
    rows = json.loads(capfd.readouterr().out)["translation"]
    assert {(row["target"], row["kind"]) for row in rows} == {(code, "supervised"), ("en", "zero-shot")}
