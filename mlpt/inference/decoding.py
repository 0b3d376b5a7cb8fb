"""The decoder, one token at a time, with a key-value cache. Shapes: see model/attention.py; W is the beam."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.model.attention import Padding
from mlpt.model.sequences import Sequences
from mlpt.model.transformer import Transformer


class _SelfCache:
    """Attends from each hypothesis's newest token to all that it has written."""

    def __init__(self) -> None:
        self.cached: list[Tensor] = []
        self.parents: Tensor | None = None

    def __call__(self, query_THK: Tensor, key_THK: Tensor, value_THK: Tensor) -> Tensor:
        newest = [key_THK[:, :, None], value_THK[:, :, None]]
        if self.cached:
            kept = self.cached if self.parents is None else [old.index_select(0, self.parents) for old in self.cached]
            newest = [torch.cat(pair, 2) for pair in zip(kept, newest, strict=True)]
        self.cached, self.parents = newest, None
        keys, values = newest
        return F.scaled_dot_product_attention(query_THK[:, :, None], keys, values)[:, :, 0]


class _SourceCache:
    """Attends to the source, whose keys and values arrive with the first token and serve a sentence's whole beam."""

    def __init__(self, padding: Padding, dtype: torch.dtype) -> None:
        self._padding, self._dtype = padding, dtype
        self.cached: list[Tensor] = []

    def __call__(self, query_THK: Tensor, key_SHK: Tensor, value_SHK: Tensor) -> Tensor:
        if not self.cached:
            padded = [*self._padding.pad(key_SHK), *self._padding.pad(value_SHK), *self._padding.key_masks(self._dtype)]
            self.cached = [tensor.contiguous() for tensor in padded]
        keys, values, mask = self.cached
        query_BHWK = query_THK.unflatten(0, (len(keys), -1)).transpose(1, 2)
        return F.scaled_dot_product_attention(query_BHWK, keys, values, mask).transpose(1, 2).flatten(0, 1)


class CachedDecoder:
    """Each sentence has equally many hypotheses, which lie next to each other."""

    def __init__(self, model: Transformer, source: Sequences) -> None:
        self._model, self._position = model, 0
        self._unread_source_SD = model.encode(source)
        padding = Padding(source, [np.arange(len(source))])
        self._caches = [
            (_SelfCache(), _SourceCache(padding, model.embedding.dtype)) for _ in range(model.config.decoder_layers)
        ]

    def step(self, ids_T: Tensor) -> Tensor:
        """Logits [T, V] of the token that follows `ids_T`."""
        model = self._model
        assert model.decoder is not None
        position = ids_T.new_full((1,), self._position)
        hidden_TD = model.decoder(model.embed(ids_T), position, self._caches, self._unread_source_SD)[-1]
        self._position += 1
        self._unread_source_SD = self._unread_source_SD[:0]
        return F.linear(hidden_TD, model.embedding).float()

    def keep(self, parents: Tensor, sentences: Tensor | None) -> None:
        """Go on from these hypotheses, and with these sentences if some have ended."""
        for own, source in self._caches:
            own.parents = parents
            if sentences is not None:
                source.cached = [tensor.index_select(0, sentences) for tensor in source.cached]
