import json

import pytest

from mlpt.config import TrainConfig
from mlpt.errors import UserError
from mlpt.training.zero_config import resolve_zero_config
from tests.training.jobs import ROOT, SMALL, launch, logged

SHIPPED = sorted((ROOT / "ds_configs").glob("*.json"))


def resolve(tmp_path, values, on_gpu=False):
    (tmp_path / "ds.json").write_text(json.dumps(values) if isinstance(values, dict) else values)
    return resolve_zero_config(tmp_path / "ds.json", TrainConfig(), on_gpu, ranks=2)


def test_every_shipped_file_and_one_written_for_hugging_face_train_alike(data, tmp_path):
    foreign = {
        "fp16": {"enabled": "auto"},
        "optimizer": {"type": "Muon", "params": {"lr": "auto"}},
        "scheduler": {"type": "WarmupLR", "params": {"warmup_num_steps": "auto"}},
        "zero_optimization": {"stage": 3, "reduce_bucket_size": "auto", "stage3_prefetch_bucket_size": "auto"},
        "gradient_clipping": 1.0,
        "train_batch_size": "auto",
        "gradient_accumulation_steps": 7,
    }
    (tmp_path / "foreign.json").write_text(json.dumps(foreign))
    files = [*SHIPPED, tmp_path / "foreign.json"]
    words = ["pretrain", "--data", str(data), *SMALL]
    output = launch(
        2, *(([*words, "--out", str(tmp_path / file.stem), "--deepspeed_config", str(file)], {}) for file in files)
    ).output()
    assert "gradient_accumulation_steps is ignored, since train.micro_batch_tokens decides it" in output
    for file in files:
        expected = pytest.approx(logged(tmp_path / "zero1", "loss"), rel=2e-2 if "bf16" in file.stem else 1e-4)
        assert logged(tmp_path / file.stem, "loss") == expected, file


@pytest.mark.parametrize("has_bf16", [True, False])
def test_precision_suits_the_hardware(monkeypatch, has_bf16):
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda including_emulation: has_bf16)
    monkeypatch.setattr("mlpt.training.zero_config.has_fast_bf16", lambda device: has_bf16)

    def precision(name, on_gpu):
        return resolve_zero_config(name and ROOT / "ds_configs" / name, TrainConfig(), on_gpu, ranks=8).precision

    assert precision("zero2.json", on_gpu=True) == "fp16"
    assert precision("zero2_bf16.json", on_gpu=True) == precision(None, on_gpu=True) == ("bf16" if has_bf16 else "fp16")
    assert precision("zero2.json", on_gpu=False) == "fp32"
    assert {precision(name, on_gpu=False) for name in (None, "zero2_bf16.json")} == {"bf16" if has_bf16 else "fp32"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ('{"fp16": {"enabled": true},}', "not valid JSON.*line 1"),
        ("[]", "not a DeepSpeed configuration"),
        ({"zero_optimization": {"stage": 0}}, "Use 1, 2 or 3"),
        ({"fp16": {"enabled": "false"}}, 'fp16.enabled is "false"'),
        ({"bfloat16": {"enabled": 1}}, "bf16.enabled is 1"),
        ({"fp16": {"enabled": True}, "bf16": {"enabled": True}}, "both fp16 and bf16"),
        ({"zero_optimization": {"stage": 3, "offload_optimizer": {"device": "nvme"}}}, "NVMe"),
        ({"zero_optimization": {"stage": 3, "zero_hpz_partition_size": 8}}, "zero_hpz_partition_size"),
        ({"torch_autocast": {"enabled": True}}, "torch_autocast"),
    ],
)
def test_a_file_that_cannot_work_is_refused_by_name(tmp_path, values, message):
    with pytest.raises(UserError, match=message):
        resolve(tmp_path, values)
