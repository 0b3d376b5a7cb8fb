"""From text to its translation."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from mlpt.errors import UserError
from mlpt.inference.beam_search import beam_search
from mlpt.model.sequences import Sequences
from mlpt.model.stored import Model
from mlpt.text.languages import canonical

_BATCH_TOKENS = {"cpu": 8192, "cuda": 65536}  # source tokens times the beam


class Translator:
    def __init__(self, model: Model, beam: int = 4) -> None:
        if not model.target_languages:
            raise UserError("This model has not learned to translate. Train it on parallel text with `mlpt finetune`.")
        if not 1 <= beam <= 256:
            raise UserError(f"The beam must be from 1 to 256, not {beam}.")
        self._model, self._beam = model, beam
        vocabulary = model.vocabulary
        banned = np.setdiff1d(np.arange(len(vocabulary)), [*vocabulary.text_ids, vocabulary.eos])
        self._banned = torch.from_numpy(banned).to(model.transformer.device)

    def tag(self, language: str) -> int:
        if canonical(language) not in self._model.target_languages:
            known = " ".join(sorted(self._model.target_languages))
            raise UserError(f"The model has not learned to translate into '{language}'. It writes: {known}.")
        return self._model.vocabulary.tag(language)

    def translate(self, texts: Sequence[str], language: str) -> list[str]:
        """One translation for each text. A blank stays blank, and a text too long for the model goes in parts."""
        vocabulary, limit = self._model.vocabulary, self._model.transformer.config.max_length - 2
        parts = [vocabulary.split(ids, limit) if ids else [] for ids in vocabulary.encode(texts)]
        sources = [part for text in parts for part in text]
        outputs = iter(self.translate_ids(sources, [self.tag(language)] * len(sources)))
        return [vocabulary.decode([piece for _ in text for piece in next(outputs)]) for text in parts]

    def translate_ids(self, sources: Sequence[Sequence[int]], tags: Sequence[int]) -> list[list[int]]:
        transformer, vocabulary = self._model.transformer, self._model.vocabulary
        outputs: list[list[int]] = [[] for _ in sources]
        for batch in self._batches([len(source) + 2 for source in sources]):
            packed = Sequences.of(
                [[vocabulary.bos, *sources[index], vocabulary.eos] for index in batch], transformer.device
            )
            # Generous, because a script that falls back to bytes takes several times the pieces of its source.
            limits = [min(transformer.config.max_length - 2, 4 * len(sources[index]) + 32) for index in batch]
            batch_tags = [tags[index] for index in batch]
            best = beam_search(transformer, packed, batch_tags, limits, self._beam, vocabulary.eos, self._banned)
            for index, hypothesis in zip(batch, best, strict=True):
                outputs[index] = hypothesis.ids
        return outputs

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
        budget, start = _BATCH_TOKENS[self._model.transformer.device.type] // self._beam, 0
        while start < len(order):
            size = max(1, budget // max(16, lengths[order[start]]))
            yield order[start : start + size]
            start += size
