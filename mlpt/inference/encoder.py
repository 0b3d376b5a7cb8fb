"""One face for the encoder of an mlpt model and for those of `transformers`. Shapes: see kernels/attention.py."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from langcodes import tag_is_valid
from torch import Tensor

from mlpt.hardware import hardware_of
from mlpt.inference.length_batches import longest_first
from mlpt.interop.families import was_a_translator
from mlpt.model.sequences import Sequences
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.text.framing import Frame
from mlpt.text.languages import tag_among
from mlpt.text.windows import Window, windows_of

_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 2048, 8192
_UNJOINED = "\U0010fffd"  # a private-use character, which no piece joins to its neighbours


class Encoder(ABC):
    device: torch.device
    parameters: int
    width: int
    layers: int  # states are numbered from 0, the embeddings, to this
    masked_only: bool  # no alignment objective has acted on its last layer
    limit: int  # pieces in one sequence, beside its marks
    source_frame: Frame
    unknown: int
    mask: int
    text_ids: np.ndarray
    fills_masks: bool = True

    def reads(self, language: str) -> bool:
        return True

    def reading(self, language: str | None) -> Self:
        """For text in this language. Only a model that reads a language's tag beside the text must be told."""
        return self

    def framed(self, ids: Sequence[int]) -> list[int]:
        return [*self.source_frame.before, *ids, *self.source_frame.after]

    @abstractmethod
    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """The pieces of each text, in which <mask> and the like are plain text."""

    @abstractmethod
    def tokenize_around_masks(self, segments: Sequence[str]) -> list[int]:
        """The pieces of a text that has a mask between each two segments."""

    @abstractmethod
    def piece(self, index: int) -> tuple[str, str]:
        """A piece as the vocabulary spells it, and as text."""

    @abstractmethod
    def split(self, ids: list[int], limit: int | None = None) -> list[list[int]]:
        """Parts of at most `limit` pieces, by default the model's, and always at least one."""

    @abstractmethod
    def states(self, batch: Sequences, layers: Sequence[int] = (-1,)) -> list[Tensor]:
        """The states [T, D] of these layers."""

    @abstractmethod
    def logits(self, batch: Sequences, positions: np.ndarray) -> Tensor:
        """Logits over the vocabulary at these positions of the flat layout."""

    @property
    def neutral_layer(self) -> int:
        """Where languages lie closest. A masked language model's last layers turn back to each language's words."""
        return round(2 * self.layers / 3) if self.masked_only else self.layers

    def check_layer(self, layer: int | None) -> int:
        """None is the last layer, and negative numbers count back from it."""
        if layer is not None and not -self.layers - 1 <= layer <= self.layers:
            raise UserError(f"The model has no layer {layer}. Choose from 0, the embeddings, to {self.layers}.")
        return self.layers if layer is None else layer % (self.layers + 1)

    def windows(self, texts: Sequence[list[int]]) -> list[Window]:
        """One for each text that the model can read in one pass, and several that overlap for a longer one."""
        return windows_of(texts, self.limit, self.split)

    def batches(self, parts: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], Sequences]]:
        """Parts of similar lengths, framed, and their places in `parts`."""
        tokens = _GPU_BATCH_TOKENS if hardware_of(self.device).is_gpu else _CPU_BATCH_TOKENS
        for chosen in longest_first([len(part) + self.source_frame.count for part in parts], tokens):
            yield chosen, Sequences.of([self.framed(parts[index]) for index in chosen], self.device)


class ModelEncoder(Encoder):
    def __init__(self, model: Model) -> None:
        self.model = model
        self._transformer, self._vocabulary = transformer, vocabulary = model.transformer, model.vocabulary
        self.device, self.width = transformer.device, transformer.config.width
        self.parameters = sum(parameter.numel() for parameter in transformer.parameters())
        self.layers, self.masked_only = transformer.config.encoder_layers, model.masked_only
        frame = self.source_frame = vocabulary.source_frame
        if not vocabulary.languages:  # as mT5, which has a place for a tag but has never read one
            before, after = (tuple(mark for mark in side if mark >= 0) for side in (frame.before, frame.after))
            self.source_frame = Frame(before, after)
        self.limit = transformer.config.max_length - self.source_frame.count
        self.unknown, self.mask, self.text_ids = vocabulary.unknown, vocabulary.mask, vocabulary.text_ids
        self.fills_masks = not was_a_translator(model)
        self._needs_tag = min((*self.source_frame.before, *self.source_frame.after), default=0) < 0
        self._tag: int | None = None

    def reads(self, language: str) -> bool:
        languages = self._vocabulary.languages
        return not self._needs_tag or (tag_is_valid(language) and tag_among(language, languages) in languages)

    def reading(self, language: str | None) -> Self:
        if not self._needs_tag:
            return self
        if language is None and len(sources := self._vocabulary.source_languages) != 1:
            raise UserError("This model reads a language's tag beside each text. Name that with --language.")
        other = copy(self)
        other._tag = self._vocabulary.tag(sources[0] if language is None else language)
        return other

    def framed(self, ids: Sequence[int]) -> list[int]:
        """The text's own tag also stands where a target's would, as in training on text of one language."""
        if not self._needs_tag:
            return super().framed(ids)
        if self._tag is None:
            return self.reading(None).framed(ids)
        return self.source_frame.around(ids, self._tag, self._tag)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        return self._vocabulary.encode(texts)

    def tokenize_around_masks(self, segments: Sequence[str]) -> list[int]:
        # By itself, what follows a mask would get a space before it: the full stop of "a <mask>." for one.
        first, *later = [*map(str.rstrip, segments[:-1]), segments[-1]]  # a mask takes the space before it
        ids, lead, *followers = self.tokenize([first, _UNJOINED, *(_UNJOINED + text for text in later)])
        return ids + [index for follower in followers for index in (self.mask, *follower[len(lead) :])]

    def piece(self, index: int) -> tuple[str, str]:
        return self._vocabulary.pieces[index], self._vocabulary.decode([index])

    def split(self, ids: list[int], limit: int | None = None) -> list[list[int]]:
        return self._vocabulary.split(ids, limit or self.limit)

    @torch.no_grad()
    def states(self, batch: Sequences, layers: Sequence[int] = (-1,)) -> list[Tensor]:
        return self._transformer.encode_layers(batch, layers)

    @torch.no_grad()
    def logits(self, batch: Sequences, positions: np.ndarray) -> Tensor:
        transformer = self._transformer
        hidden_TD = transformer.mlm_transform(transformer.encode(batch)[positions])
        return F.linear(hidden_TD, transformer.embedding, transformer.mlm_bias).float()
