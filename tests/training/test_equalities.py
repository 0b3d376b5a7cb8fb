"""However an update is shared out, it is the same update. All four objectives are on.

After one unclipped update, the optimiser's first moments are the gradient times a constant, so comparing the first
checkpoint compares gradients.
"""

import pytest
import torch

from mlpt.model.sequences import Sequences
from mlpt.model.stored import Model
from tests.training.jobs import assert_same_state, launch, logged, pretrain, state

pytestmark = pytest.mark.xdist_group("equalities")
EXACT = "model.dropout=0", "train.clip_norm=0", "train.save_every=1", "train.keep_checkpoints=3"
ACCUMULATED = "train.micro_batch_tokens=60"
RECOMPUTED = "train.activation_checkpointing=true"
OFFLOAD = {"offload_optimizer": {"device": "cpu"}}
SAFE_SCALE = {"initial_scale_power": 10}
STAGED = "objectives.translation.start=0.34", "objectives.contrastive.start=0.34", "objectives.mlm.stop=0.67"
STAGED += ("objectives.adversarial.weight=0",)
# name -> ranks, settings, DeepSpeed options, the run that it must equal
RUNS = {
    "whole": (1, [], {}, None),
    "adamw": (1, ["train.optimizer=adamw", "train.clip_norm=0.5"], {}, None),
    "staged": (1, STAGED, {}, None),
    "one-example": (1, ["train.batch_tokens=2", "valid.sentences=1", "objectives.mlm.rate=0.05"], {}, None),
    "accumulated": (1, [ACCUMULATED], {}, "whole"),
    "recomputed": (1, [RECOMPUTED], {}, "whole"),
    "offload-2": (2, [ACCUMULATED], {"stage": 2, "zero": OFFLOAD}, "whole"),
    "offload-3": (2, [], {"stage": 3, "zero": OFFLOAD | {"offload_param": {"device": "cpu"}}}, "whole"),
}
for stage in (1, 2, 3):
    RUNS |= {
        f"zero-{stage}": (2, [], {"stage": stage}, "whole"),
        f"accumulated-recomputed-{stage}": (2, [ACCUMULATED, RECOMPUTED], {"stage": stage}, "whole"),
        f"fp16-{stage}": (2, [ACCUMULATED], {"stage": stage, "precision": "fp16", "fp16": SAFE_SCALE}, "whole"),
        f"bf16-{stage}": (2, [], {"stage": stage, "precision": "bf16"}, "whole"),
        **{
            f"{name}-{stage}": (2, RUNS[name][1], {"stage": stage}, name) for name in ("adamw", "staged", "one-example")
        },
    }


@pytest.fixture(scope="module")
def runs(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for ranks in (1, 2):
        own = {name: run for name, run in RUNS.items() if run[0] == ranks}
        launch(ranks, *(pretrain(data, folder / name, *EXACT, *run[1], **run[2]) for name, run in own.items()))
    return folder


def gradients(run):
    return {key: tensor for key, tensor in state(run, 0).items() if key[0] in ("momentum", "exp_avg")}


@pytest.mark.parametrize("name", [name for name, run in RUNS.items() if run[3]])
def test_equals_the_plain_run_on_one_rank(runs, name):
    actual, expected = runs / name, runs / RUNS[name][3]
    tolerance = {"fp16": 0.01, "bf16": 0.1}.get(RUNS[name][2].get("precision"), 1e-4)
    assert_same_state(gradients(actual), gradients(expected), tolerance)
    assert logged(actual, "tokens") == logged(expected, "tokens")
    assert logged(actual, "skipped_steps") == [0, 0, 0]
    for key in ("loss", "loss/mlm", "loss/translation", "loss/adversarial", "loss/contrastive", "gradient_norm"):
        assert logged(actual, key) == [
            loss and pytest.approx(loss, rel=10 * tolerance) for loss in logged(expected, key)
        ], key
    validation_losses = [logged(run, "loss", "validation.jsonl") for run in (actual, expected)]
    assert validation_losses[0] == pytest.approx(validation_losses[1], rel=10 * tolerance)


def test_every_parameter_gets_a_gradient(runs):
    assert all(tensor.any() for tensor in gradients(runs / "whole").values())


def test_the_logged_norm_is_the_gradients_own(runs):
    scales = {"momentum": 1 - 0.95, "exp_avg": 1 - 0.9}
    flat = torch.cat([tensor.flatten() / scales[key[0]] for key, tensor in gradients(runs / "whole").items()])
    assert logged(runs / "whole", "gradient_norm")[0] == pytest.approx(flat.norm().item(), rel=1e-4)


def test_a_stage_leaves_unused_parts_alone(runs):
    assert [loss is not None for loss in logged(runs / "staged-3", "loss/translation")] == [False, True, True]
    assert [loss is not None for loss in logged(runs / "staged-3", "loss/mlm")] == [True, True, False]
    first, norm = state(runs / "staged-3", 0), ("weights", "model.decoder.final_norm.weight")
    assert (first[norm] == 1).all() and not first["momentum", "model.decoder.layers.0.ffn.up.weight"].any()


def test_a_zero_3_model_loads_tied_with_the_same_logits(runs):
    def logits(run):
        model = Model.load(run).transformer
        assert [name for name, tensor in model.state_dict().items() if len(tensor) > 100] == ["embedding"]
        source, target = Sequences.of([[0, 270, 280, 2]]), Sequences.of([[300, 290]])
        return model.decode(target, source, model.encode(source)) @ model.embedding.T

    torch.testing.assert_close(logits(runs / "zero-3"), logits(runs / "whole"), atol=1e-3, rtol=1e-3)
