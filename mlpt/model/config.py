"""The shape of the Transformer."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mlpt.support.storage import Record

LabelUnit = Literal["sentences", "pairs", "words"]
Positions = Literal["rotary", "sinusoidal", "learned"]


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
    activation: Literal["silu", "gelu", "relu"] = "silu"
    gated: bool = True
    bias: bool = False
    positions: Positions = "rotary"
    scale_embeddings: bool = True
    embedding_norm: bool = False
    segments: NonNegativeInt = 0
    mlm_transform: bool = False  # BERT's dense layer and output bias before the tied projection

    labels: tuple[str, ...] = ()  # of the head that `finetune --task` trains
    label_unit: LabelUnit = "sentences"

    @property
    def attention_width(self) -> int:
        return self.heads * self.head_width if self.head_width else self.width

    def unmapped(self, mapped: Collection[str]) -> list[str]:
        """The settings that an export would drop: those it does not know, unless they are at their defaults.

        `mapped` holds "name" for a setting that it takes at any value, and "name=value" for one choice.
        """
        values = self.model_dump(exclude_defaults=True)
        changed = {name: f"{name}={str(value).lower()}" for name, value in values.items()}
        return [f"model.{choice}" for name, choice in changed.items() if name not in mapped and choice not in mapped]

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.attention_width % self.heads:
            raise ValueError(f"model.width ({self.width}) must be a multiple of model.heads ({self.heads})")
        if self.positions == "rotary" and self.attention_width // self.heads % 2:
            raise ValueError("rotary positions need an even head width: change model.width or model.heads")
        return self
