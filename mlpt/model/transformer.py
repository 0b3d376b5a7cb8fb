"""The encoder-decoder Transformer. Shapes: see kernels/attention.py."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mlpt.model.config import ModelConfig
from mlpt.model.kernels.attention import Attend, has_flash_kernel, packed_attention, without_cudnn
from mlpt.model.kernels.fusion import Fusion, fused
from mlpt.model.kernels.loss import chunked_cross_entropy
from mlpt.model.kernels.products import compiles_each_shape
from mlpt.model.layers import ACTIVATIONS, Context, Layer, Sublayer, dropout, make_norm, shrunk
from mlpt.model.positions import offset_buckets, rotations, sinusoids
from mlpt.model.sequences import Sequences

PIECE_TENSORS = "embedding", "mlm_bias", "output_embedding", "output_bias"  # those with a row for each piece
_TOKEN_MULTIPLE = 32


@partial(fused, level=Fusion.LAYERS)
def _run_layer(hidden_TD: Tensor, layer: nn.Module, context: Context) -> Tensor:
    """All layers of a stack share one compiled graph."""
    return layer(hidden_TD, context)


class Stack(nn.Module):
    """The encoder or the decoder: from embedded tokens to final states."""

    def __init__(self, config: ModelConfig, layers: int, is_decoder: bool) -> None:
        super().__init__()
        self.config, self.is_decoder = config, is_decoder
        self.local_layers = () if is_decoder else config.local_layers
        self.recompute_activations = False
        learned, segments = config.positions == "learned", 0 if is_decoder else config.segments
        self.position_embedding = _table(config.max_length, config.width) if learned else None
        self.relative_bias = _table(config.relative_buckets, config.heads) if config.positions == "relative" else None
        self.segment_embedding = _table(segments, config.width) if segments else None
        self.input_norm = make_norm(config) if config.embedding_norm else nn.Identity()
        self.layers = nn.ModuleList(Layer(config, is_decoder) for _ in range(layers))
        if not config.first_norm and not is_decoder:
            self.layers[0].self_attention_norm = nn.Identity()
        self.final_norm = make_norm(config) if config.norm_first else nn.Identity()

    def forward(
        self,
        hidden_TD: Tensor,
        positions_T: Tensor,
        attends: Sequence[tuple[Attend, Attend | None]],
        source_SD: Tensor | None = None,
        wanted: Sequence[int] = (-1,),
    ) -> list[Tensor]:
        """The states after these numbers of layers. `attends` has how each layer attends to itself and the source."""
        config, (added_TD, *rotations_T1K) = self.config, self.mark_positions(positions_T)
        if config.scale_embeddings:
            hidden_TD = hidden_TD * config.width**0.5
        hidden_TD = shrunk(hidden_TD, config.fp16_scale)
        if added_TD is not None:
            hidden_TD = hidden_TD + added_TD.to(hidden_TD)
        if self.segment_embedding is not None:
            hidden_TD = hidden_TD + self.segment_embedding(positions_T * 0)  # all text is of the first segment
        hidden_TD = dropout(self.input_norm(hidden_TD), config.dropout * self.training)
        wanted, states = [depth % (len(self.layers) + 1) for depth in wanted], {}
        for index, (layer, (attend_self, attend_source)) in enumerate(zip(self.layers, attends, strict=True)):
            if index in wanted:
                states[index] = hidden_TD
            if index == max(wanted):
                break
            rotation_T1K = rotations_T1K[index in self.local_layers] if config.rotates(index) else None
            context = Context(attend_self, rotation_T1K, attend_source, source_SD)
            if self.recompute_activations and torch.is_grad_enabled():
                hidden_TD = checkpoint(_run_layer, hidden_TD, layer, context, use_reentrant=False)
            else:
                hidden_TD = _run_layer(hidden_TD, layer, context)
        else:
            states[len(self.layers)] = self.final_norm(hidden_TD)
        return [states[depth] for depth in wanted]

    def mark_positions(self, positions_T: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        """What is added to the embeddings [T, D], and the rotations [T, 1, K] of global and of local layers."""
        config = self.config
        if self.position_embedding is not None:
            # Only a joined pair can outgrow the table.
            return self.position_embedding(positions_T % config.max_length), None, None
        if config.has_rotary_layers:
            turn = partial(rotations, positions_T, config.attention_width // config.heads)
            added_TD = sinusoids(positions_T, config.width) if config.positions == "hybrid" else None
            return added_TD, turn(config.rotary_base), turn(config.local_rotary_base) if self.local_layers else None
        is_relative = self.relative_bias is not None
        return None if is_relative else sinusoids(positions_T, config.width, config.positions), None, None

    def offset_bias(self, device: torch.device) -> Tensor | None:
        """With relative positions, what all layers add to their scores [H, O]."""
        if self.relative_bias is None:
            return None
        buckets_O = offset_buckets(self.config.relative_buckets, self.config.relative_distance, self.is_decoder, device)
        return self.relative_bias(buckets_O).T


class MlmTransform(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, config.width, config.bias)
        self.norm = make_norm(config, reads_stream=False)
        self.activation = ACTIVATIONS[config.activation]

    def forward(self, hidden_TD: Tensor) -> Tensor:
        return self.norm(self.activation(self.dense(hidden_TD)))


class LabelHead(nn.Linear):
    """The logits of the labels. Its transforms are those of BERT's, EuroBERT's and ModernBERT's heads."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.width, len(config.labels))
        self.transform: nn.Module = nn.Identity()
        if config.label_transform == "norm":
            self.transform = MlmTransform(config)
        elif config.label_transform != "none":
            activation = nn.Tanh() if config.label_transform == "tanh" else nn.GELU()
            self.transform = nn.Sequential(OrderedDict(dense=nn.Linear(config.width, config.width), act=activation))

    def forward(self, states_ND: Tensor) -> Tensor:
        return super().forward(self.transform(states_ND))


class Transformer(nn.Module):
    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Parameter(torch.empty(vocab_size, config.width))
        self.encoder = Stack(config, config.encoder_layers, is_decoder=False)
        self.decoder = Stack(config, config.decoder_layers, is_decoder=True) if config.decoder_layers else None
        self.mlm_transform = MlmTransform(config) if config.mlm_transform else nn.Identity()
        self.mlm_bias = nn.Parameter(torch.empty(vocab_size)) if config.mlm_transform else None
        self.output_embedding = None if config.tied_output else nn.Parameter(torch.empty(vocab_size, config.width))
        self.output_bias = nn.Parameter(torch.empty(vocab_size)) if config.output_bias else None
        self.label_head = LabelHead(config) if config.labels else None
        self._initialize()

    @property
    def device(self) -> torch.device:
        return self.embedding.device

    @property
    def piece_embedding(self) -> Tensor:
        """The vector [V, D] that stands for each piece."""
        return self.embedding

    @property
    def decoder_output(self) -> tuple[Tensor, Tensor | None]:
        """The weight [V, D] and the bias [V] that turn the decoder's states into logits."""
        return self.piece_embedding if self.output_embedding is None else self.output_embedding, self.output_bias

    @property
    def uses_flash_attention(self) -> bool:
        """In every layer."""
        head_width = self.config.attention_width // self.config.heads
        return self.config.positions != "relative" and has_flash_kernel(self.embedding, head_width)

    def sublayers(self) -> dict[str, Sublayer]:
        return {name: module for name, module in self.named_modules() if isinstance(module, Sublayer)}

    def embed(self, ids_T: Tensor) -> Tensor:
        return F.embedding(ids_T, self.piece_embedding)

    def encode(self, source: Sequences) -> Tensor:
        return self.encode_layers(source, [-1])[0]

    def encode_layers(self, source: Sequences, wanted: Sequence[int] = ()) -> list[Tensor]:
        """The states of these layers, by default of all, numbered as in `transformers`: 0 is the embeddings.

        In fp16, all but the last are multiplied by the config's `fp16_scale`.
        """
        own, config, bias_HO = self._rounded(source), self.config, self.encoder.offset_bias(self.device)
        windows = [config.window * (index in config.local_layers) for index in range(config.encoder_layers)]
        by_window = {window: self._attention(own, own, window=window, bias_HO=bias_HO) for window in {*windows}}
        attends = [(by_window[window], None) for window in windows]
        with without_cudnn():
            states = self.encoder(
                self.embed(own.ids_T), own.positions_T, attends, None, wanted or range(len(attends) + 1)
            )
        return [_resized(hidden_TD, source) for hidden_TD in states]

    def decode(self, target: Sequences, source: Sequences, source_SD: Tensor) -> Tensor:
        assert self.decoder is not None
        own, seen = self._rounded(target), self._rounded(source)
        attend_self = self._attention(own, own, causal=True, bias_HO=self.decoder.offset_bias(self.device))
        attends = [(attend_self, self._attention(own, seen))] * self.config.decoder_layers
        with without_cudnn():
            states = self.decoder(self.embed(own.ids_T), own.positions_T, attends, _resized(source_SD, seen))
        return _resized(states[-1], target)

    def cross_entropy(
        self, hidden_TD: Tensor, targets_T: Tensor, masked: bool = False, **options: Any
    ) -> tuple[Tensor, Tensor]:
        """`chunked_cross_entropy` of the decoder's states, or of the masked-language head's."""
        weight_VD, bias_V = (self.piece_embedding, self.mlm_bias) if masked else self.decoder_output
        return chunked_cross_entropy(hidden_TD, weight_VD, targets_T, bias_V, **options)

    def _rounded(self, sequences: Sequences) -> Sequences:
        return sequences.filled(_TOKEN_MULTIPLE) if compiles_each_shape(self.embedding) else sequences

    def _attention(self, queries: Sequences, keys: Sequences, **options: Any) -> Attend:
        heads = self.config.heads
        return packed_attention(queries, keys, self.embedding, heads, self.config.attention_width // heads, **options)

    def _initialize(self) -> None:
        depth = self.config.encoder_layers + self.config.decoder_layers
        for name, parameter in self.named_parameters():
            if parameter.is_meta:
                return
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif parameter.ndim == 2:
                # Blocks start by adding little, so that the residual stream keeps its scale at any depth.
                damping = (2 * depth) ** -0.5 if name.endswith("output.weight") else 1.0
                nn.init.normal_(parameter, std=damping * parameter.shape[1] ** -0.5)


def outline(config: ModelConfig, vocab_size: int = 1) -> Transformer:
    """The modules and the shapes of their tensors, with no values."""
    with torch.device("meta"):
        return Transformer(config, vocab_size)


def _table(rows: int, width: int) -> nn.Embedding:
    """Left for `_initialize` to fill: drawing on the meta device would import the compiler, which takes seconds."""
    return nn.Embedding.from_pretrained(torch.empty(rows, width), freeze=False)


def _resized(rows: Tensor, sequences: Sequences) -> Tensor:
    """A row for each token: without the filler's, or with zeros for them."""
    if (missing := len(sequences.ids) - len(rows)) > 0:
        return torch.cat([rows, rows.new_zeros(missing, *rows.shape[1:])])
    return rows[:missing] if missing else rows
