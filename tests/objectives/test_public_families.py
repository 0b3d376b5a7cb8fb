"""Every objective trains each family of public models, as `finetune` sets it up."""

import pytest
import torch

from mlpt.data.inputs import Inputs
from mlpt.data.labelled.encoding import TaskData
from mlpt.objectives.mixture import OBJECTIVES
from mlpt.training.distributed.world import World
from mlpt.training.setup.opening import Job, open_job
from tests.interop.hub_models import save_public_model
from tests.training.jobs import write_numbers

pytestmark = pytest.mark.slow
WORLD = World(0, 1, torch.device("cpu"), None)
SHORT = "train.steps=2", "train.batch_tokens=1600", "model.dropout=0"


def descend(job):
    """Each objective's loss in the last update, before and after a small step down its own gradient."""
    opened, losses = open_job(job), {}
    curriculum, mixture = opened.curriculum, opened.build_mixture(WORLD)
    update, _ = curriculum.update(2, curriculum.planner.first_cursors(), WORLD)
    update.prepare(curriculum.objectives, opened.reopen_parent)
    for name in list(update.weights):
        update.weights, losses[name] = {name: 1.0}, []
        for _ in range(2):
            update.surveys, update.conclusions = {}, {}
            mixture.zero_grad()
            (loss := mixture(update, 0)).backward()
            losses[name].append(loss.item())
            # The adversary's loss is that of its own head, which the encoder works against.
            moved = mixture.heads if name == "adversarial" else mixture
            torch.nn.utils.clip_grad_norm_(moved.parameters(), 1e-3)
            torch.optim.SGD(moved.parameters(), 1.0).step()
    return opened, losses


def files(folder, name, languages):
    return list(map(str, write_numbers(folder, name, languages, 40, seed=len(name))))


@pytest.mark.parametrize("kind", ["nllb", "mbart", "marian", "t5", "madlad"])
def test_each_objective_lowers_its_loss_on_a_new_language(tmp_path, kind):
    names = OBJECTIVES.keys() - {"task", "distillation", "long_mlm"}
    english, other = files(tmp_path, "pairs", ["en", "sw"])
    text, unpaired = files(tmp_path, "text", ["sw", "de"])
    data = Inputs(parallel=[[english, f"qaa={other}"]], mono=[f"qaa={text}", f"qab={unpaired}"])
    settings = *SHORT, *(f"objectives.{name}.weight=1" for name in names)
    opened, losses = descend(
        Job(tmp_path / "run", data, "finetune", settings, save_public_model(tmp_path / "hub", kind)[0])
    )
    assert {name for name, (before, after) in losses.items() if after < before} == names, str(losses)
    assert "qaa" in opened.curriculum.vocabulary.source_languages


@pytest.mark.parametrize("kind", ["nllb", "marian", "madlad"])
def test_a_public_model_teaches_a_new_one(tmp_path, kind):
    data, teacher = Inputs(parallel=[files(tmp_path, "pairs", ["en", "de"])], one_way=True), tmp_path / "hub"
    job = Job(tmp_path / "run", data, "tiny-mt", SHORT, teacher=save_public_model(teacher, kind)[0])
    before, after = descend(job)[1]["distillation"]
    assert after < before


def test_modernbert_learns_a_task(tmp_path):
    (english,) = write_numbers(tmp_path, "topics", ["en"], 40, seed=0)
    rows = (f"{text},{'one' in text}\n" for text in english.read_text().splitlines())
    (tmp_path / "topics.csv").write_text("text,label\n" + "".join(rows))
    task, parent = TaskData.read([f"en={tmp_path / 'topics.csv'}"], [], []), tmp_path / "hub"
    job = Job(tmp_path / "run", None, "finetune", SHORT, save_public_model(parent, "modernbert")[0], task=task)
    opened, losses = descend(job)
    assert losses.keys() == {"task"} and losses["task"][1] < losses["task"][0]
    assert not opened.description.config.model.decoder_layers
