"""The DeepSpeed configuration: the user's file says how to shard and in what precision; the recipe says the rest."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from mlpt.config import TrainConfig
from mlpt.errors import UserError

# DeepSpeed's key -> what decides it instead
_RECIPE_KEYS = {
    "train_batch_size": "train.batch_tokens",
    "train_micro_batch_size_per_gpu": "train.micro_batch_tokens",
    "gradient_accumulation_steps": "train.micro_batch_tokens",
    "gradient_clipping": "train.clip_norm",
    "optimizer": "train.optimizer",
    "scheduler": "train.warmup and train.decay",
    "activation_checkpointing": "train.activation_checkpointing",
}
_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}


@dataclass(frozen=True)
class ZeroConfig:
    values: dict[str, Any]
    stage: int
    precision: str
    notes: list[str]

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.precision]


def resolve_zero_config(path: Path | None, train: TrainConfig, on_gpu: bool, ranks: int) -> ZeroConfig:
    has_bf16 = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
    given = _read(path) if path else {"bf16" if has_bf16 else "fp16": {"enabled": "auto"}}
    if "bfloat16" in given:  # DeepSpeed's older name
        given["bf16"] = given.pop("bfloat16")
    values = _without_auto(given)
    notes = [
        f"{path}: {key} is ignored, since {owner} decides it." for key, owner in _RECIPE_KEYS.items() if key in values
    ]
    values = {key: value for key, value in values.items() if key not in _RECIPE_KEYS}

    asked = {name: given.get(name, {}).get("enabled", False) for name in ("fp16", "bf16")}
    if all(choice is True for choice in asked.values()):
        raise UserError(f"{path} enables both fp16 and bf16. Keep one.")
    # "auto" means half precision on GPUs only: a CPU is many times slower in it.
    suited = {"bf16": has_bf16, "fp16": on_gpu}
    chosen = [name for name in asked if asked[name] is True] or [
        name for name in suited if asked[name] and suited[name]
    ]
    precision = chosen[0] if chosen else "fp32"
    for name in asked:
        values[name] = values.get(name, {}) | {"enabled": name == precision}

    zero = {"stage": 2 if ranks > 1 else 1, "overlap_comm": on_gpu} | values.get("zero_optimization", {})
    if zero["stage"] not in (1, 2, 3):
        raise UserError(f"{path}: zero_optimization.stage is {zero['stage']!r}. Use 1, 2 or 3.")
    if any((zero.get(key) or {}).get("device") == "nvme" for key in ("offload_optimizer", "offload_param")):
        raise UserError(f'{path}: mlpt does not offload to NVMe. Use "device": "cpu".')
    values |= {
        "zero_optimization": zero,
        # Updates are sized in tokens, so the loop, not DeepSpeed, decides when one is complete.
        "managed_gradient_accumulation": False,
        "train_micro_batch_size_per_gpu": 1,
        "gradient_accumulation_steps": 1,
        "gradient_clipping": train.clip_norm,
        "zero_allow_untested_optimizer": True,
        "zero_force_ds_cpu_optimizer": False,
    }
    return ZeroConfig(values, zero["stage"], precision, notes)


def _read(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from None
    sections = "fp16", "bf16", "bfloat16", "zero_optimization"
    if not isinstance(values, dict) or not all(isinstance(values.get(key, {}), dict) for key in sections):
        raise UserError(f"{path} is not a DeepSpeed configuration. Start from one in ds_configs/.")
    return values


def _without_auto(values: dict[str, Any]) -> dict[str, Any]:
    """Files written for Hugging Face's trainer say "auto" where the trainer is to decide."""
    kept = {key: _without_auto(value) if isinstance(value, dict) else value for key, value in values.items()}
    return {key: value for key, value in kept.items() if value != "auto"}
