"""Ways in which a score can mislead, each evaluated with the defaults."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import sacrebleu
import torch

import mlpt
from mlpt.cli.main import run
from mlpt.evaluation.report.first_page import sections
from mlpt.evaluation.report.page import report
from mlpt.evaluation.results import Results
from mlpt.model.stored import Model
from mlpt.model.trained_on import Coverage, TrainedOn, sentence_hashes
from mlpt.model.transformer import Transformer
from mlpt.training.run.folder import RunDescription
from mlpt.training.run.lineage import parent_to_pass_on
from mlpt.workflows import evaluate, export, train
from tests.cli.test_evaluate import write_tasks
from tests.toy import toy_transformer
from tests.training.jobs import DIGITS_RUN, write_numbers

EN_DE = {"parallel": ["test.en", "test.de"], "directions": "en-de", "only": "translation"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_numbers(tmp_path, "test", ["en", "de"], 40, seed=11)


def lines(name):
    return Path(name).read_text().splitlines()


def save(name, seen=(), **changes):
    """The model that has learned digits, with a record of having seen these texts."""
    record = TrainedOn(Coverage()).extended(sentence_hashes(seen), Coverage())
    replace(Model.load(DIGITS_RUN), trained_on=record, **changes).save(Path(name))
    return name


def always(label, labels, unit):
    parent = Model.load(DIGITS_RUN).transformer
    config = parent.config.model_copy(update={"labels": labels, "label_unit": unit, "label_pooling": "first"})
    transformer = Transformer(config, len(parent.embedding)).requires_grad_(False)
    transformer.load_state_dict(parent.state_dict(), strict=False)
    transformer.label_head.weight.zero_()
    transformer.label_head.bias.copy_(torch.tensor([own == label for own in labels]))
    return {"transformer": transformer, "target_languages": ()}


def first_page(results):
    parts = [(*(own.headline + own.details for own in each.conclusions), *each.overlap) for each in sections(results)]
    return " ".join(text for part in parts for text in part)


@pytest.mark.slow
def test_a_run_stands_beside_its_parent_and_the_floor_until_the_parent_changes(capfd):
    trained = Model.load(DIGITS_RUN)
    untrained = replace(trained, transformer=toy_transformer(vocab_size=len(trained.vocabulary), max_length=32))
    trained.save(Path("parent"))
    untrained.save(Path("child/model"))
    stored = json.loads((DIGITS_RUN / "run.json").read_text())
    lineage = {"init": str(Path("parent").resolve()), "init_fingerprint": trained.fingerprint}
    Path("child/run.json").write_text(json.dumps(stored | lineage))

    words = "evaluate child --parallel test.en test.de --directions en-de --beam 1 --out out"
    assert run(words.split()) == 0
    printed, results = " ".join(capfd.readouterr().out.split()), Results.read(Path("out"))
    (row,), (retrieval,) = results.translation, results.retrieval
    copied = sacrebleu.corpus_chrf(lines("test.en"), [lines("test.de")]).score
    assert row.scores["chrf"].floor.value == pytest.approx(copied) and row.scores["bleu"].parent.value > 80
    assert retrieval.scores["cosine"].floor.value == 100 / 40 and retrieval.scores["cosine"].parent.value > 90
    assert results.probe[0].accuracy.parent and results.mlm[0].scores["loss"].parent.value < results.mlm[0].loss
    assert f"en-de floor 0.0 {row.scores['chrf_pp'].floor.value:.1f}" in printed
    for text in (printed, Path("out/report.html").read_text()):
        assert "than copying the text without translating it" in text and "It is worse than parent," in text
    assert row.verdict in ("worse", "no better")

    named = evaluate(["child", "./parent"], **EN_DE, beam=1)
    assert (
        named.translation[0].scores["bleu"] == row.scores["bleu"] and named.translation[1].scores["bleu"].p_first < 0.01
    )
    assert evaluate("child", **EN_DE, beam=1, limit=2, parent=False).translation[0].scores["bleu"].parent is None
    untrained.save(Path("other"))
    shutil.rmtree("parent")
    Path("other").rename("parent")
    changed = evaluate("child", **EN_DE, beam=1, limit=2)
    assert "other weights" in changed.models[0].parent_problem and "is not at hand" in first_page(changed)
    assert "too few sentences" in first_page(changed)


@pytest.mark.slow
def test_an_export_finds_its_parent_and_names_no_folder_above_the_current_one(tmp_path, monkeypatch):
    write_tasks(tmp_path)
    options = {"task": "zero/en/train.csv", "settings": ["train.steps=1"], "in_process": True}
    train("run", init=tmp_path / save("runs/parent"), **options)
    export("run", "shipped")
    shutil.rmtree("run")
    results = evaluate("shipped", classification="zero", languages="en", seeds=1)
    assert results.models[0].parent == "runs/parent"
    assert results.classification[0].tests["en"].scores["accuracy"].parent.by_probe
    assert str(tmp_path) not in Path("shipped", Coverage.FILE).read_text()

    shutil.rmtree("runs/parent")
    save("runs/parent", **always("O", ("B-LOW", "O"), "words"))
    assert "other weights" in evaluate("shipped", classification="zero/en/test.csv").models[0].parent_problem


@pytest.mark.parametrize(
    ("init", "name"),
    [("/home/amina/base", "base"), ("hf:someone/model", "hf:someone/model"), (f"hf:{DIGITS_RUN}", "hf:./run")],
)
def test_a_parent_outside_the_current_folder_is_passed_on_by_its_name_alone(init, name):
    assert parent_to_pass_on(RunDescription.read(DIGITS_RUN).model_copy(update={"init": init})).name == name


def test_sentences_that_any_model_was_trained_on_are_left_out_for_all():
    english, german = lines("test.en"), lines("test.de")
    Path("test.de").write_text("".join(f"{line}\n" for line in german[:10] + german[:9:-1]))  # right only where seen
    leaking = save("leaking", [*(f"{text.upper()}!" for text in english[:6]), *german[4:10]])
    results = evaluate([leaking, save("clean"), save("spoiled", english), DIGITS_RUN], "out", **EN_DE, beam=1)
    counts = [(row.trained_on, row.left_out, bool(row.doubts)) for row in results.overlap]
    assert counts == [(10, 10, False), (0, 10, False), (40, 40, False), (None, 10, True)]
    assert [row.model for row in results.translation] == ["leaking", "clean", str(DIGITS_RUN)]

    row = results.translation[0]
    output, references = lines(f"out/{row.file}"), lines(f"out/{row.reference_file}")
    assert (row.sentences, row.left_out, lines(f"out/{row.source_file}")) == (30, list(range(10)), english)
    assert row.scores["bleu"].value == pytest.approx(sacrebleu.corpus_bleu(output[10:], [references[10:]]).score)
    inflated = results.overlap[0].scores_with_them["bleu"]
    assert inflated == pytest.approx(sacrebleu.corpus_bleu(output, [references]).score)
    assert inflated > row.scores["bleu"].value + 10
    assert all(example["Original"] in english[10:] for example in row.typical.values())
    page = first_page(results)
    assert "leaking was trained on 10 of the 40 test sentences" in page and "spoiled cannot be judged" in page
    assert f"{DIGITS_RUN} has no record of what it was trained on" in page


def test_the_training_data_of_a_public_ancestor_is_said_to_be_unknown():
    record = TrainedOn.public("someone/model").extended(sentence_hashes(["other text"]), Coverage())
    replace(Model.load(DIGITS_RUN), trained_on=record).save(Path("model"))
    results = evaluate("model", **EN_DE, beam=1, limit=2)
    assert results.overlap[0].trained_on == 0 and "What someone/model was trained on is unknown." in first_page(results)


def test_a_test_set_that_was_all_trained_on_gives_no_score(capfd):
    words = f"evaluate {save('spoiled', lines('test.en'))} --parallel test.en test.de --only translation retrieval"
    assert run([*words.split(), "--out", "out", "--beam", "1"]) == 0
    results = Results.read(Path("out"))
    assert not results.translation and not results.retrieval
    assert "cannot be judged" in capfd.readouterr().out and "cannot be judged" in Path("out/report.html").read_text()


def test_a_classifier_is_scored_by_its_own_head_and_a_probe_is_called_one(tmp_path):
    write_tasks(tmp_path)
    taught = [line.split(",")[0] for line in lines("zero/de/train.csv")]
    classifier = save("classifier", taught, **always("true", ("false", "true"), "sentences"))
    results = evaluate(classifier, classification="zero", parent=DIGITS_RUN, seeds=1)
    (row,) = results.classification
    accuracy = row.tests["sw"].scores["accuracy"]
    assert (row.scored_by, row.trained_on, row.tests["sw"].verdict) == ("head", "de", "no better")
    assert (
        accuracy.value
        == accuracy.floor.value
        == pytest.approx(100 * " ".join(lines("zero/sw/test.csv")).count("True") / 60)
    )
    assert accuracy.parent.value > 85 and accuracy.parent.by_probe
    assert "In all 3 languages, the model is no better than always answering “True”" in first_page(results)
    assert "It is worse than a probe on" in first_page(results)

    (alone,) = evaluate(classifier, classification="zero/sw/test.csv").classification
    assert alone.tests["sw"].sentences == 60 and alone.trained_on is None
    other = evaluate(classifier, tagging="low", languages="en", seeds=1)
    assert other.tagging[0].scored_by == "probe" and first_page(other).startswith("A probe on the model is")


def test_a_head_is_set_beside_a_probe_by_that_name_and_the_luck_of_training_is_told(tmp_path):
    write_tasks(tmp_path)
    classifier = save("classifier", **always("true", ("false", "true"), "sentences"))
    results = evaluate([save("plain"), classifier], classification="zero", languages="en", seeds=2)
    assert "It is worse than a probe on plain." in first_page(results)
    low, high = sorted(results.classification[0].languages["en"].seeds)
    assert f"mean of 2 tries. They differ by up to {high - low:.1f} points" in sections(results)[0].certainty


def test_a_doubt_names_the_model_that_it_is_about():
    gaps = Coverage(has_unrecorded_model=True, omitted_languages=("de",))
    replace(Model.load(DIGITS_RUN), trained_on=TrainedOn().extended(sentence_hashes(["x"]), gaps)).save(Path("gappy"))
    page = first_page(evaluate([save("clean"), "gappy"], **EN_DE, beam=1, limit=2))
    assert "A model that gappy learned from has no record" in page and "gappy was trained on more text in de" in page


@pytest.mark.slow
def test_a_tagger_that_marks_nothing_scores_nothing_also_as_an_export(tmp_path):
    write_tasks(tmp_path)
    tagger = save("tagger", **always("O", ("B-LOW", "O"), "words"))
    results = evaluate([tagger, export(tagger, "shipped")], tagging="low/en/test.txt")
    own, shipped = (row.tests["en"] for row in results.tagging)
    assert own.scores["entity_f1"].value == shipped.scores["entity_f1"].value == 0 and "good" not in own.typical
    assert shipped.scores["accuracy"].value == shipped.scores["accuracy"].floor.value > 60
    assert "shipped is no better than marking no word at all" in first_page(results)


def test_an_int8_export_is_scored_by_its_own_output():
    exported = export(save("model", lines("test.en")[:3]), "int8", int8=True)
    results = evaluate(["model", exported], "out", parallel=["test.en", "test.de"], directions="en-de")
    _, row = results.translation
    assert lines(f"out/{row.file}") == mlpt.load(exported).translate(lines("test.en"), "de")
    assert (row.sentences, row.verdict) == (37, "clearly better")
    assert results.models[0].parameters == results.models[1].parameters and "int8" in results.models[1].export
    assert "not measurably different from model" in first_page(results)
    assert [own.tone for own in sections(results)[0].conclusions] == ["good", "good"]
    row.scores["bleu"].value = 13
    weak = sections(results)[0].conclusions[1]
    assert weak.tone == "doubtful" and weak.headline.endswith("without translating it. It is still weak.")
    results.translation[1] = row.model_copy(update={"verdict": "barely better"})
    poor = sections(results)[0].conclusions[1]
    assert poor.tone == "bad" and poor.headline.endswith("without translating it. Do not rely on it.")


@pytest.mark.slow
def test_a_run_ends_by_saying_whether_it_beats_the_floor(tmp_path, capfd):
    write_tasks(tmp_path)
    parent = save("parent", **always("O", ("B-LOW", "O"), "words") | {"target_languages": ("de",)})
    words = f"finetune --init {parent} --out run --task en=low/en/train.txt --task-valid en=low/en/dev.txt"
    settings = "train.steps=1 train.lr=1e-9 train.batch_tokens=200 sampling.replay_share=0"
    valid = write_numbers(tmp_path, "valid", ["en", "de"], 25, seed=12)
    assert run([*f"{words} --parallel test.en test.de {settings} --one-way --valid".split(), *map(str, valid)]) == 0
    said = capfd.readouterr().err
    assert "is clearly better than copying the text without translating it: en-de (BLEU " in said
    assert "is no better than marking no word at all: your task (entity F1 0.0 against 0.0).\nDo not rely" in said


def test_regional_varieties_that_a_model_has_tags_for_stay_apart():
    vocabulary = Model.load(DIGITS_RUN).vocabulary
    tags = [{"de": "pt-BR", "sw": "pt-PT"}.get(tag, tag) for tag in vocabulary.languages]
    model = save("model", vocabulary=vocabulary.with_tags(tags), target_languages=tuple(tags))
    results = evaluate(model, parallel=["test.en", "pt-BR=test.de"], directions="en-pt-BR", only="translation", beam=1)
    assert [(row.target, row.verdict) for row in results.translation] == [("pt-BR", "clearly better")]


def test_results_of_format_version_1_open_and_keep_their_tables():
    results = Results.read(Path(__file__).parent / "results-v1")
    page = report(results)
    assert results.version == 1 and f"{results.translation[0].scores['bleu'].value:.1f} ±" in page
    assert f">{results.classification[0].languages['de'].mean:.1f}<" in page and f"{results.mlm[0].loss:.2f}" in page
