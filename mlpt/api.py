"""The Python API. Every command imports this file, so the heavy imports wait for their first use."""

__lazy_modules__ = [
    "mlpt.inference.embedding",
    "mlpt.inference.encoder",
    "mlpt.inference.hub_encoder",
    "mlpt.inference.mask_filling",
    "mlpt.inference.prediction",
    "mlpt.inference.translation.translator",
    "mlpt.interop.hub",
    "mlpt.interop.loading",
    "mlpt.support.console",
    "numpy",
]

import warnings
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import overload

import numpy as np

from mlpt.inference.embedding import embed
from mlpt.inference.encoder import Encoder
from mlpt.inference.hub_encoder import encoder_of
from mlpt.inference.mask_filling import Suggestion, fill_mask
from mlpt.inference.prediction import Prediction, predict
from mlpt.inference.translation.translator import Translation, Translator
from mlpt.interop.hub import HubModel
from mlpt.interop.loading import OpenedModel, load_model
from mlpt.support.console import reporting
from mlpt.support.errors import UserError
from mlpt.text.normalize import is_encodable


def load(path: str | PathLike[str], device: str | None = None) -> "LoadedModel":
    """Open a model, run or CTranslate2 folder, or `hf:NAME`. The device is a GPU by default, if there is one."""
    with reporting():  # an export says so if it has to leave the GPU unused
        return LoadedModel(load_model(path, device))


class LoadedModel:
    """What `load` returns. One string gives one result, and several give one for each. Mistakes raise `UserError`."""

    def __init__(self, opened: OpenedModel) -> None:
        self._opened, self._model = opened, opened.native  # so that a damaged model shows at once
        self._translator: Translator | None = None

    @property
    def languages(self) -> tuple[str, ...]:
        """The languages that it was trained on."""
        return () if isinstance(self._model, HubModel) else self._model.vocabulary.languages

    @property
    def target_languages(self) -> tuple[str, ...]:
        """The languages that it translates into."""
        return () if isinstance(self._model, HubModel) else self._model.target_languages

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, texts: str, to: str, *, source: str | None = None, pivot: str | None = None, beam: int = 4
    ) -> str: ...

    @overload
    def translate(
        self,
        texts: Sequence[str],
        to: str | Sequence[str],
        *,
        source: str | None = None,
        pivot: str | None = None,
        beam: int = 4,
    ) -> list[str]: ...

    def translate(
        self,
        texts: str | Sequence[str],
        to: str | Sequence[str],
        *,
        source: str | None = None,
        pivot: str | None = None,
        beam: int = 4,
    ) -> str | list[str]:
        """Translate into one language, or into one for each text. Line breaks and blank lines are kept.

        `source` chooses the rules that find sentences. With `pivot`, texts go through that language.
        A translation that reaches its length limit gives a warning.
        """
        paragraphs = [text.split("\n") for text in _listed(texts)]
        if not isinstance(to, str):
            if len(to) != len(paragraphs):
                raise UserError(f"There are {len(paragraphs)} texts and {len(to)} languages. Give one for each.")
            to = [language for language, lines in zip(to, paragraphs, strict=True) for _ in lines]
        lines = [line for own in paragraphs for line in own]
        found = iter(self._searching(beam).alternatives(lines, to, source, pivot))
        best = [[next(found)[0] for _ in own] for own in paragraphs]
        if cut := [index for index, own in enumerate(best) if any(line.is_cut for line in own)]:
            warnings.warn(f"The translations at {cut} reached their length limit, and are cut.", stacklevel=2)
        results = ["\n".join(line.text for line in own) for own in best]
        return results[0] if isinstance(texts, str) else results

    def alternatives(
        self, text: str, to: str, count: int = 4, *, source: str | None = None, pivot: str | None = None
    ) -> list[Translation]:
        """Up to `count` different translations of one paragraph, best first, with their scores."""
        return self._searching(max(4, count)).alternatives(_listed([text]), to, source, pivot, count)[0]

    def embed(self, texts: str | Sequence[str], layer: int | None = None) -> np.ndarray:
        """A float32 vector for each text: the mean state of its tokens, by default in the last layer."""
        vectors = embed(self._encoder, _listed(texts), layer)
        return vectors[0] if isinstance(texts, str) else vectors

    def fill_mask(self, text: str, top: int = 5) -> list[list[Suggestion]]:
        """For each `<mask>` in the text, the `top` likeliest pieces."""
        return fill_mask(self._encoder, _listed([text])[0], top)

    @overload
    def predict(self, texts: str) -> list[Prediction]: ...  # type: ignore[overload-overlap]

    @overload
    def predict(self, texts: Sequence[str]) -> list[list[Prediction]]: ...

    def predict(self, texts: str | Sequence[str]) -> list[Prediction] | list[list[Prediction]]:
        """What the head of `finetune --task` says of a text: one prediction, or one for each word if it tags."""
        found = predict(self._opened.for_prediction(), _listed(texts))
        return found[0] if isinstance(texts, str) else found

    def _searching(self, beam: int) -> Translator:
        if (translator := self._translator) is None or translator.beam != beam:
            translator = self._translator = Translator(self._opened.for_translation(), beam)
        return translator

    @cached_property
    def _encoder(self) -> Encoder:
        return encoder_of(self._opened)


def _listed(texts: str | Sequence[str]) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):  # such as the NaN of an empty cell
            raise UserError(f"Text {index} is a {type(text).__name__}, not a string.")
        if not is_encodable(text):
            raise UserError(f"Text {index} holds bytes that were not decoded. Read its file in its own encoding.")
    return listed
