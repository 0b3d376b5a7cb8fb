"""Fine-tuning beyond plain pairs: replay, back-translation, adapters, teachers and heads, in real jobs."""

import json
import random
import shutil

import pytest
import torch
from safetensors.torch import load_file

import mlpt
from mlpt.cli.main import run
from tests.training.jobs import NUMBERS, assert_same_state, launch, logged, pretrain, state, write_numbers, zero_file

pytestmark = pytest.mark.xdist_group("adapting")
SHAPE = "model.width=48", "model.heads=3", "model.ffn_width=64", "model.encoder_layers=2", "model.decoder_layers=2"
QUICK = "train.batch_tokens=600", "train.log_every=1", "valid.sentences=30", "valid.bleu_sentences=30"


def finetune(folder, out, *words, init="parent", **options):
    config = zero_file(folder, **options)
    command = ["finetune", "--init", folder / init, "--out", folder / out, "--deepspeed_config", config, *QUICK, *words]
    return list(map(str, command)), {}


def write_tasks(folder):
    dice = random.Random(0)
    rows = [dice.choices(range(10), k=5) for _ in range(400)]
    classes = (f"{' '.join(NUMBERS['en'][digit] for digit in row)},{'has 0' if 0 in row else 'none'}\n" for row in rows)
    (folder / "zero.en.csv").write_text("text,label\n" + "".join(classes))
    tags = ("".join(f"{NUMBERS['en'][digit]} {'ODD' if digit % 2 else 'EVEN'}\n" for digit in row) for row in rows)
    (folder / "parity.txt").write_text("\n".join(tags))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapting")
    old = "--parallel", *write_numbers(folder, "old", ["en", "de"], 2000, seed=0)
    parent = "pretrain", *old, *SHAPE, *QUICK, "train.steps=300", "model.dropout=0", "objectives.mlm.weight=0"
    launch(1, (list(map(str, [*parent, "--out", folder / "parent"])), {}))
    shutil.copytree(folder / "parent/model", folder / "shipped")
    write_numbers(folder, "new", ["en", "sw"], 200, seed=1)
    write_numbers(folder, "text", ["sw"], 300, seed=2)
    write_tasks(folder)
    return folder


def pairs(folder):
    return "--parallel", folder / "new.en", folder / "new.sw", "--mono", folder / "text.sw"


def changes(output):
    """The closing tables' rows: direction, data, before, after."""
    return [line.split()[:4] for line in output.splitlines() if " yours " in line or " replayed " in line]


@pytest.mark.slow
def test_a_new_language_is_learned_and_the_old_pair_kept_with_or_without_the_parents_data(folder):
    settings = *pairs(folder), "train.steps=200", "model.dropout=0", "sampling.replay_share=0.5"
    output = launch(
        1,
        finetune(folder, "replayed", *settings),
        finetune(folder, "generated", *settings, init="shipped"),
        finetune(folder, "forgetful", *settings, "sampling.replay_share=0"),
        finetune(folder, "wrecked", "--data", folder / "parent/data", "train.steps=3", "train.lr=0.5"),
    ).output()
    assert output.count("The parent translates your pairs better") == 1
    assert "Replaying the model's own translations" in output and ["en-sw", "yours", "-"] in [
        row[:3] for row in changes(output)
    ]
    assert [row[0] for row in sorted(changes(output)) if row[1] == "replayed"] == ["de-en", "en-de"]
    assert output.count("agreement, not quality") == 1
    assert logged(folder / "replayed", "loss/backtranslation")[-1] > 0
    english, german, swahili = (path.read_text().splitlines() for path in write_numbers(folder, "t", NUMBERS, 50, 3))

    def right(name, language, wanted):
        return sum(map(str.__eq__, mlpt.load(folder / name).translate(english, language), wanted))

    for name in ("replayed", "generated"):
        assert right(name, "de", german) > 0.7 * right("parent", "de", german) > right("forgetful", "de", german)
        assert right(name, "sw", swahili) > 15


@pytest.mark.slow
def test_back_translation_adapters_and_an_average_are_the_same_in_every_zero_stage_and_resume_exactly(folder):
    settings = *pairs(folder), "train.steps=4", "model.dropout=0", "train.lora_rank=4", "train.average=0.5"
    settings += ("train.freeze=encoder.final_norm,decoder.layers.0",)
    stopped = finetune(folder, "resumed", *settings)[0], {"2": "SIGTERM"}
    launch(1, finetune(folder, "whole", *settings), stopped, (stopped[0], {}), expect=[0, 143, 0])
    launch(2, *(finetune(folder, f"zero-{stage}", *settings, stage=stage) for stage in (1, 2, 3)))
    assert_same_state(state(folder / "resumed"), state(folder / "whole"))
    for stage in (1, 2, 3):
        assert logged(folder / f"zero-{stage}", "loss") == pytest.approx(logged(folder / "whole", "loss"), rel=1e-3)

    before, after = (load_file(folder / name / "model/model.safetensors") for name in ("parent", "zero-3"))
    assert before.keys() == after.keys()
    for name in ("encoder.final_norm.weight", "decoder.layers.0.ffn.up.weight"):
        assert torch.equal(before[name], after[name])
    name = "encoder.layers.0.ffn.up.weight"
    assert torch.linalg.matrix_rank(after[name] - before[name], rtol=1e-3) == 4


def test_heads_are_trained_kept_and_applied_to_another_language(folder, capfd):
    launch(
        1,
        finetune(folder, "classifier", "--task", folder / "zero.en.csv", "train.steps=120", "train.lr=0.003"),
        finetune(folder, "tagger", "--task", f"en={folder / 'parity.txt'}", *pairs(folder)[:3], "train.steps=60"),
    )
    assert logged(folder / "classifier", "accuracy/task", "validation.jsonl")[-1] > 0.9
    assert logged(folder / "tagger", "loss/translation")[-1] > 0
    (folder / "lines").write_text("vier null drei acht neun\n\nvier zwei drei acht neun\n")
    assert run(["predict", str(folder / "classifier"), str(folder / "lines")]) == 0
    assert capfd.readouterr().out == "has 0\n\nnone\n"
    assert run(["predict", str(folder / "tagger"), str(folder / "lines"), "--json"]) == 0
    tagged = [[word["label"] for word in json.loads(line)] for line in capfd.readouterr().out.splitlines()]
    assert tagged == [["EVEN", "EVEN", "ODD", "EVEN", "ODD"], [], ["EVEN", "EVEN", "ODD", "EVEN", "ODD"]]
    assert [each.label for each in mlpt.load(folder / "classifier").predict("vier null drei acht neun")] == ["has 0"]
    assert [mlpt.load(folder / name).target_languages for name in ("classifier", "tagger")] == [(), ("de", "en", "sw")]
    assert run(["predict", str(folder / "parent"), str(folder / "lines")]) == 2


def test_a_teacher_is_distilled_into_a_smaller_recipe_and_a_profile_is_written(folder):
    settings = "--teacher", folder / "parent", "objectives.translation.weight=0", "train.steps=30", "train.profile=2"
    launch(1, pretrain(folder / "parent/data", folder / "student", *settings))
    before, after = logged(folder / "student", "loss/distillation", "validation.jsonl")
    assert after < 0.6 * before
    events = json.loads((folder / "student/profile/rank0.json").read_text())["traceEvents"]
    assert len({event["name"] for event in events if event.get("name", "").startswith("ProfilerStep")}) == 2
