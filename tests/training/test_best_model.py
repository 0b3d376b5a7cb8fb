"""RUN/model is the best model of the run that the folder describes, and no other run or weights take its place."""

import json
import shutil

import pytest
import torch

import mlpt
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.training.run.checkpoints import stored_checkpoints
from tests.training.jobs import DIGITS_RUN, SMALL, launch, logged, pretrain, state

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("best-model")]
# The first stage's loss is the lower one, so it wins any comparison across stages.
STAGED = "--recipe", "tiny", "objectives.translation.start=0.5", "objectives.contrastive.weight=0", "valid.every=4"
FROZEN = "train.freeze=embedding,encoder"


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def holds_last_weights(folder):
    last = state(folder)
    return all(
        torch.equal(last["weights", f"model.{name}"], tensor)
        for name, tensor in Model.load(folder).transformer.state_dict().items()
    )


def as_version_1(folder):
    for path in folder.glob("checkpoints/*/checkpoint.json"):
        stored = json.loads(path.read_text()) | {"version": 1}
        del stored["progress"]["best_objectives"]
        path.write_text(json.dumps(stored))


@pytest.fixture(scope="module")
def begun(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("begun")
    (folder / "task.en.csv").write_text("text,label\n" + "".join(f"one {row},{row % 2}\n" for row in range(40)))
    task = "--task", folder / "task.en.csv"
    output = launch(
        1,
        pretrain(data, folder / "finished"),
        pretrain(data, folder / "staged", *STAGED, "train.steps=40", faults={9: "SIGTERM"}),
        pretrain(data, folder / "classifier", *task),
        pretrain(data, folder / "head-first", *task, "train.steps=4", "objectives.task.stop=0.5"),
        expect=[0, 143, 0, 0],
    ).output()
    assert output.index("passes as pairs") < output.index("step 1/")
    return folder


def test_no_command_replaces_a_model_that_it_does_not_continue(data, begun, tmp_path):
    for name, origin in {"finished": "finished", "stopped": "staged", "foreign": "staged"}.items():
        shutil.copytree(begun / origin, tmp_path / name)
        shutil.rmtree(tmp_path / name / ("model" if name == "foreign" else "checkpoints"))
    shutil.copytree(DIGITS_RUN / "model", tmp_path / "foreign/model")
    commands = [
        pretrain(data, tmp_path / "finished"),
        pretrain(data, tmp_path / "finished", "train.steps=9"),
        *(pretrain(data, tmp_path / name, *STAGED, "train.steps=40") for name in ("stopped", "foreign")),
    ]
    before = files(tmp_path)
    output = launch(1, *commands, expect=[0, 2, 2, 2]).output()
    assert files(tmp_path) == before
    assert "is finished, at step 3" in output and output.count("no checkpoint to go on from") == 2
    assert "is not the model of this run" in output


def test_a_shortened_run_ends_with_a_model_of_its_last_stage(data, begun, tmp_path):
    new, old = (shutil.copytree(begun / "staged", tmp_path / name) for name in ("new", "old"))
    as_version_1(old)
    output = launch(
        1,
        pretrain(data, new, *STAGED, "train.steps=9"),
        pretrain(data, new, *STAGED, "train.steps=12"),
        pretrain(data, old, *STAGED, "train.steps=12", faults={1: "SIGTERM"}),
        pretrain(data, old, *STAGED, "train.steps=12"),
        expect=[2, 0, 143, 0],
    ).output()
    assert "has made 9 updates already" in output and output.count("The model of step 12 ") == 2
    for folder in (new, old):
        *_, first_stage, last_stage = logged(folder, "loss", "validation.jsonl")
        assert first_stage < last_stage
        assert holds_last_weights(folder) and Model.load(folder).target_languages == ("de", "en")


def test_a_kill_on_either_side_of_a_checkpoint_leaves_the_model_that_it_names(data, begun, tmp_path):
    assert [each.name for each in stored_checkpoints(begun / "staged/checkpoints")] == [
        "step-00000008",
        "step-00000009",
    ]
    late, early = (shutil.copytree(begun / "finished", tmp_path / name) for name in ("late", "early"))
    (late / "model").rename(late / ".best-of-step-3")
    (early / "model").rename(early / ".best-of-step-3")
    shutil.rmtree(early / "checkpoints")
    launch(1, pretrain(data, late), pretrain(data, early))
    for folder in (late, early):
        assert files(folder / "model") == files(begun / "finished/model") and not list(folder.glob(".best*"))


def test_a_head_is_dropped_once_its_encoder_trains_without_it(data, begun, tmp_path):
    def tuned(name, *words):
        start = "finetune", "--init", begun / "classifier", "--data", data, "--out", tmp_path / name
        return list(map(str, [*start, *SMALL[-5:], *words])), {}

    recovery = "prune", begun / "classifier", "--data", data, "--amount", 0.1, "--out", tmp_path / "pruned", *SMALL[-5:]
    output = launch(
        1,
        tuned("translator"),
        tuned("student", "--teacher", begun / "classifier", "--recipe", "recover"),
        (list(map(str, recovery)), {}),
        tuned("frozen", FROZEN),
        tuned("both", "--task", begun / "task.en.csv"),
    ).output()
    assert output.count("this model will not have it") == 3
    for folder in (begun / "head-first", *(tmp_path / name for name in ("translator", "student", "pruned"))):
        with pytest.raises(UserError, match="no head to predict with"):
            mlpt.load(folder).predict("one two")
    assert mlpt.load(tmp_path / "frozen").predict("one two") == mlpt.load(begun / "classifier").predict("one two")
    assert Model.load(tmp_path / "both").transformer.config.labels == ("0", "1")
