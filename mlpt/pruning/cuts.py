"""Makes a Transformer's tensors smaller. All layers keep the same numbers of heads and units, as exports need."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mlpt.model.config import ModelConfig
from mlpt.model.stored import transformer_from
from mlpt.model.transformer import Transformer, outline
from mlpt.pruning.importance import Importance

_DAMPING = 0.05  # the probes are few, so a refit must not trust them fully


def reshaped(config: ModelConfig, **sizes: Any) -> ModelConfig:
    """A head keeps its width when there are fewer."""
    same_heads = sizes.get("heads", config.heads) == config.heads
    head_width = config.head_width if same_heads else config.attention_width // config.heads
    return config.model_copy(update={**sizes, "head_width": head_width})


def cut(transformer: Transformer, shape: ModelConfig, importance: Importance) -> Transformer:
    """The most important parts, in a smaller shape. Tensors that do not change are shared."""
    weights = transformer.state_dict()
    depths = {"encoder": "encoder_layers", "decoder": "decoder_layers"}
    as_deep = shape.model_copy(update={size: getattr(transformer.config, size) for size in depths.values()})
    scores = dict(importance.scores)
    for stack in depths:
        # All layers read one table of relative biases, so they must keep the same heads.
        if (table := f"{stack}.relative_bias.weight") in weights:
            readers = [name for name in scores if name.startswith(stack) and name.endswith(".self_attention")]
            scores |= dict.fromkeys(readers, torch.stack([scores[name] for name in readers]).sum(0))
            weights[table] = weights[table][:, _best(scores[readers[0]], shape.heads)]
        # No other layer can do without its norm, or without rotations.
        if stack in scores and (shape.positions == "hybrid" or (stack == "encoder" and not shape.first_norm)):
            scores[stack] = F.pad(scores[stack][1:], (1, 0), value=torch.inf)
    for name, sublayer in outline(as_deep).sublayers().items():
        if (count := getattr(shape, sublayer.size)) < len(scores[name]):
            kept = _best(scores[name], count)
            narrowed = _narrow(transformer.get_submodule(name), sublayer, kept, importance.moments[name])
            weights |= {f"{name}.{key}": value for key, value in narrowed.items()}
    for stack, size in depths.items():
        if count := getattr(shape, size):
            weights = _with_layers(weights, f"{stack}.layers.", _best(scores[stack], count))
    stayed = enumerate(_best(scores["encoder"], shape.encoder_layers).nonzero()[:, 0].tolist())
    shape = reshaped(shape, local_layers=tuple(new for new, old in stayed if old in transformer.config.local_layers))
    return transformer_from(shape, len(transformer.embedding), weights)


def _best(scores: Tensor, count: int) -> Tensor:
    return torch.zeros_like(scores, dtype=torch.bool).index_fill_(0, scores.topk(count).indices, True)


def _narrow(sublayer: nn.Module, smaller: nn.Module, kept: Tensor, moments_CC: Tensor) -> dict[str, Tensor]:
    """Keep some heads or units. They take over what the others wrote, as far as least squares can predict it."""
    weights, kept_C = sublayer.state_dict(), kept.repeat_interleave(len(moments_CC) // len(kept))
    own, dropped_DC = moments_CC[kept_C][:, kept_C], weights["output.weight"][:, ~kept_C]
    own.diagonal().mul_(1 + _DAMPING).add_(1e-6)
    taken_over = torch.linalg.solve(own, moments_CC[kept_C][:, ~kept_C] @ dropped_DC.T)
    for name, wanted in smaller.state_dict().items():
        for dimension, size in enumerate(weights[name].shape):
            if size != wanted.shape[dimension]:  # so it holds the heads or units, one after another
                indexes = kept.repeat_interleave(size // len(kept)).nonzero()[:, 0]
                weights[name] = weights[name].index_select(dimension, indexes)
    return weights | {"output.weight": weights["output.weight"] + taken_over.T}


def _with_layers(weights: dict[str, Tensor], prefix: str, kept: Tensor) -> dict[str, Tensor]:
    found = {name: value for name, value in weights.items() if not name.startswith(prefix)}
    for new, old in enumerate(kept.nonzero()[:, 0].tolist()):
        own = f"{prefix}{old}."
        found |= {f"{prefix}{new}.{name[len(own) :]}": value for name, value in weights.items() if name.startswith(own)}
    return found
