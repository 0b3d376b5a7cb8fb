"""An encoder of `transformers`, run by that library with its own tokeniser, as its published scores were."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mlpt.inference.encoder import Encoder, ModelEncoder
from mlpt.interop.hub import HubModel, is_imported
from mlpt.interop.loading import OpenedModel
from mlpt.model.sequences import Sequences, to_device
from mlpt.support.errors import UserError
from mlpt.text.framing import Frame
from mlpt.text.normalize import normalize


def encoder_of(opened: OpenedModel) -> Encoder:
    """The encoder of whatever `load_model` opened."""
    if isinstance(model := opened.for_encoding(), HubModel):
        return HubEncoder(model)
    encoder = ModelEncoder(model)
    if is_imported(opened.spec):  # as it was published, with its head or without
        encoder.fills_masks = model.transformer.config.mlm_transform
    return encoder


class HubEncoder(Encoder):
    def __init__(self, hub: HubModel) -> None:
        self._model, self._tokenizer = model, tokenizer = hub.model, hub.tokenizer
        self.device, config = model.device, model.config
        self.parameters, self.width, self.layers = model.num_parameters(), config.hidden_size, config.num_hidden_layers
        self.masked_only = self.fills_masks = hub.has_head
        # RoBERTa counts positions from the one after its padding id.
        unused = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1) + 1
        longest = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512) - unused)
        enclosing = tokenizer("")["input_ids"]
        if len(enclosing) != 2 or tokenizer.mask_token_id is None:
            raise UserError(f"{hub.spec} is not an encoder like BERT, with a mask and a token at each end of a text.")
        self.source_frame = Frame((enclosing[0],), (enclosing[1],))
        self.limit, self.mask = longest - self.source_frame.count, tokenizer.mask_token_id
        self.unknown = self.mask if tokenizer.unk_token_id is None else tokenizer.unk_token_id
        self.text_ids = np.setdiff1d(np.arange(min(len(tokenizer), config.vocab_size)), tokenizer.all_special_ids)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        # The one space that may lead is how a byte-level tokeniser is told that a word starts.
        spaced = [" " * text.startswith(" ") + normalize(text) for text in texts]
        return self._ids(spaced, split_special_tokens=True) if texts else []

    def tokenize_around_masks(self, segments: Sequence[str]) -> list[int]:
        return self._ids([normalize(self._tokenizer.mask_token.join(segments))], split_special_tokens=False)[0]

    def piece(self, index: int) -> tuple[str, str]:
        return self._tokenizer.convert_ids_to_tokens(index), self._tokenizer.decode([index]).strip()

    def split(self, ids: list[int], limit: int | None = None) -> list[list[int]]:
        return [part.tolist() for part in np.array_split(ids, max(1, -(-len(ids) // (limit or self.limit))))]

    @torch.no_grad()
    def states(self, batch: Sequences, layers: Sequence[int] = (-1,)) -> list[Tensor]:
        inputs, real_BL = self._padded(batch)
        states = self._model.base_model(**inputs, output_hidden_states=True).hidden_states
        return [states[layer][real_BL] for layer in layers]

    @torch.no_grad()
    def logits(self, batch: Sequences, positions: np.ndarray) -> Tensor:
        inputs, real_BL = self._padded(batch)
        # Only these positions reach the vocabulary: with XLM-R's, all of a batch would take gigabytes.
        projection = self._model.get_output_embeddings()
        with projection.register_forward_pre_hook(lambda _, given: (given[0][real_BL][positions],)):
            logits = self._model(**inputs).logits
        return logits if logits.ndim == 2 else logits[real_BL][positions]  # some heads bypass the projection's module

    def _ids(self, texts: list[str], split_special_tokens: bool) -> list[list[int]]:
        options = {"add_special_tokens": False, "truncation": False, "verbose": False}
        return self._tokenizer(texts, split_special_tokens=split_special_tokens, **options)["input_ids"]

    def _padded(self, batch: Sequences) -> tuple[dict[str, Tensor], Tensor]:
        real_BL = to_device(np.arange(batch.lengths.max()) < batch.lengths[:, None], self.device)
        ids_BL = torch.full_like(real_BL, self._tokenizer.pad_token_id or 0, dtype=torch.long)
        return {"input_ids": ids_BL.masked_scatter(real_BL, batch.ids_T), "attention_mask": real_BL.long()}, real_BL
