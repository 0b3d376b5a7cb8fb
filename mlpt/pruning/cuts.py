"""Makes a Transformer's tensors smaller. All layers keep the same numbers of heads and units, as exports need."""

import torch
from torch import Tensor, nn

from mlpt.model.config import ModelConfig
from mlpt.model.layers import Attention
from mlpt.model.stored import transformer_from
from mlpt.model.transformer import Transformer
from mlpt.pruning.importance import Importance, blocks

_DAMPING = 0.05  # the probes are few, so a refit must not trust them fully


def reshaped(config: ModelConfig, **sizes: int) -> ModelConfig:
    """A head keeps its width when there are fewer."""
    same_heads = sizes.get("heads", config.heads) == config.heads
    head_width = config.head_width if same_heads else config.attention_width // config.heads
    return config.model_copy(update={**sizes, "head_width": head_width})


def cut(transformer: Transformer, shape: ModelConfig, importance: Importance) -> Transformer:
    """The most important parts, in a smaller shape. Tensors that do not change are shared."""
    weights = transformer.state_dict()
    for name, block in blocks(transformer):
        scores = importance.scores[name]
        count = shape.heads if isinstance(block, Attention) else shape.ffn_width
        if count < len(scores):
            kept = _best(scores, count).repeat_interleave(block.output.in_features // len(scores))
            weights |= {f"{name}.{key}": value for key, value in _narrow(block, kept, importance.moments[name]).items()}
    for stack, count in {"encoder": shape.encoder_layers, "decoder": shape.decoder_layers}.items():
        if count:
            weights = _with_layers(weights, f"{stack}.layers.", _best(importance.scores[stack], count))
    return transformer_from(shape, len(transformer.embedding), weights)


def _best(scores: Tensor, count: int) -> Tensor:
    return torch.zeros_like(scores, dtype=torch.bool).index_fill_(0, scores.topk(count).indices, True)


def _narrow(block: nn.Module, kept_C: Tensor, moments_CC: Tensor) -> dict[str, Tensor]:
    """Keep some channels. They take over what the others wrote, as far as least squares can predict it from them."""
    weights = block.state_dict()
    output_DC, own = weights["output.weight"], moments_CC[kept_C][:, kept_C]
    own.diagonal().mul_(1 + _DAMPING).add_(1e-6)
    taken_over = torch.linalg.solve(own, moments_CC[kept_C][:, ~kept_C] @ output_DC[:, ~kept_C].T)
    narrowed = {key: value[kept_C] for key, value in weights.items() if not key.startswith("output.")}
    return narrowed | {"output.weight": (output_DC[:, kept_C] + taken_over.T).contiguous()}


def _with_layers(weights: dict[str, Tensor], prefix: str, kept: Tensor) -> dict[str, Tensor]:
    found = {name: value for name, value in weights.items() if not name.startswith(prefix)}
    for new, old in enumerate(kept.nonzero()[:, 0].tolist()):
        own = f"{prefix}{old}."
        found |= {f"{prefix}{new}.{name[len(own) :]}": value for name, value in weights.items() if name.startswith(own)}
    return found
