"""The shape of the Transformer."""

from collections.abc import Collection
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from mlpt.support.storage import Record

LabelUnit = Literal["sentences", "pairs", "words"]
Positions = Literal["rotary", "hybrid", "sinusoidal", "learned", "marian", "fairseq", "relative"]

HEAD_SETTINGS = "labels", "label_unit", "label_pooling", "label_transform"


class ModelConfig(Record):
    """The default block is that of EuroBERT in `transformers`, and CTranslate2 can express it too."""

    width: PositiveInt = 512
    heads: PositiveInt = 8
    head_width: PositiveInt | None = None  # width / heads, unless heads were pruned
    ffn_width: PositiveInt = 1408
    encoder_layers: PositiveInt = 6
    decoder_layers: NonNegativeInt = 6
    dropout: float = Field(0.1, ge=0, lt=1)
    max_length: int = Field(512, ge=8)

    norm: Literal["rms", "layer"] = "rms"
    norm_first: bool = True
    norm_eps: PositiveFloat = 1e-5
    first_norm: bool = True  # before the attention of the encoder's first layer
    activation: Literal["silu", "gelu", "gelu_tanh", "relu"] = "silu"
    gated: bool = True
    bias: bool = False
    positions: Positions = "rotary"
    rotary_base: PositiveFloat = 10000.0
    relative_buckets: int = Field(32, ge=4)
    relative_distance: PositiveInt = 128  # keys from this far on share one bucket
    local_layers: tuple[NonNegativeInt, ...] = ()  # of the encoder, counted from 0
    window: PositiveInt = 64  # how many tokens a local layer sees on each side
    local_rotary_base: PositiveFloat = 10000.0
    scale_embeddings: bool = True
    embedding_norm: bool = False
    segments: NonNegativeInt = 0
    mlm_transform: bool = False  # BERT's dense layer and output bias before the tied projection
    tied_output: bool = True  # the decoder predicts with the embedding, or else with a table of its own
    output_bias: bool = False  # on the decoder's logits

    labels: tuple[str, ...] = ()  # of the head that `finetune --task` trains
    label_unit: LabelUnit = "sentences"
    label_pooling: Literal["mean", "first"] = Field(
        "mean", description="Which states of a window or a word the head reads. `--task` chooses it."
    )
    label_transform: Literal["none", "tanh", "gelu", "norm"] = Field(
        "none", description="What follows a dense layer before the head, if it has one. `--task` chooses it."
    )

    @property
    def attention_width(self) -> int:
        return self.heads * self.head_width if self.head_width else self.width

    @property
    def has_rotary_layers(self) -> bool:
        return self.positions in ("rotary", "hybrid")

    def rotates(self, layer: int) -> bool:
        """Hybrid positions are sinusoids, by which a decoder finds its place in the source, and rotations.

        Their first layer has no rotation, since only then does CTranslate2 add the sinusoids.
        """
        return self.has_rotary_layers and (layer > 0 or self.positions == "rotary")

    @property
    def translated_length(self) -> int:
        """The most tokens of a sentence. An encoder that reads whole documents has not learned to translate them."""
        return min(self.max_length, 1024)

    @property
    def fp16_scale(self) -> float:
        """What the residual stream is multiplied by in fp16, whose largest value is 65,504.

        T5 and its kin were trained in bf16, and their streams outgrow that. Only RMS norms read such a stream, so
        a power of two changes no result. With this one it may reach 16 million, and small values keep their digits.
        """
        is_t5 = self.positions == "relative" and self.norm == "rms" and self.norm_first and self.first_norm
        return 2**-8 if is_t5 and not (self.bias or self.embedding_norm or self.segments) else 1

    def without_head(self) -> Self:
        return self.model_copy(update={key: ModelConfig.model_fields[key].default for key in HEAD_SETTINGS})

    def unmapped(self, mapped: Collection[str]) -> list[str]:
        """The settings that an export would drop: those it does not know, unless they are at their defaults.

        `mapped` holds "name" for a setting that it takes at any value, and "name=value" for one choice.
        """
        values = self.model_dump(exclude_defaults=True)
        changed = {name: f"{name}={str(value).lower()}" for name, value in values.items()}
        return [f"model.{choice}" for name, choice in changed.items() if name not in mapped and choice not in mapped]

    @field_validator("local_layers", mode="before")
    @classmethod
    def _split_at_commas(cls, layers: Any) -> Any:
        """So that a command line needs no brackets, which a shell would take for a pattern."""
        return str(layers).split(",") if isinstance(layers, str | int) else layers

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.attention_width % self.heads:
            raise ValueError(f"model.width ({self.width}) must be a multiple of model.heads ({self.heads})")
        if self.has_rotary_layers and self.attention_width // self.heads % 2:
            raise ValueError("rotary positions need an even head width: change model.width or model.heads")
        return self

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if self.positions == "fairseq" and (self.width % 2 or self.width < 4):
            raise ValueError("fairseq positions need an even model.width of 4 or more")
        if self.relative_distance <= self.relative_buckets // 2:
            raise ValueError("model.relative_distance must be more than half of model.relative_buckets")
        if any(layer >= self.encoder_layers for layer in self.local_layers):
            raise ValueError(f"model.local_layers must lie between 0 and {self.encoder_layers - 1}")
        if not self.first_norm and not self.norm_first:
            raise ValueError("model.first_norm=false needs model.norm_first=true")
        return self
