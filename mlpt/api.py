"""The Python API. Every command imports this file, so the heavy imports wait for their first use."""

__lazy_modules__ = [
    "mlpt.inference.embedding",
    "mlpt.inference.encoder",
    "mlpt.inference.hub_encoder",
    "mlpt.inference.mask_filling",
    "mlpt.inference.prediction",
    "mlpt.inference.search",
    "mlpt.inference.translation.results",
    "mlpt.inference.translation.spans.glossary",
    "mlpt.inference.translation.spans.glossary_files",
    "mlpt.inference.translation.translator",
    "mlpt.interop.hub",
    "mlpt.interop.loading",
    "mlpt.support.console",
    "mlpt.workflows.applying.documents",
    "mlpt.workflows.applying.vectors",
    "numpy",
]

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import overload

import numpy as np

from mlpt.inference.embedding import embed
from mlpt.inference.encoder import Encoder
from mlpt.inference.hub_encoder import encoder_of
from mlpt.inference.mask_filling import Suggestion, fill_masks
from mlpt.inference.prediction import Prediction, predict
from mlpt.inference.search import Hit, Index
from mlpt.inference.translation.results import Translation
from mlpt.inference.translation.spans.glossary import Glossary
from mlpt.inference.translation.spans.glossary_files import read_glossary
from mlpt.inference.translation.translator import Translator
from mlpt.interop.hub import HubModel
from mlpt.interop.loading import OpenedModel, load_model
from mlpt.support.console import reporting
from mlpt.support.errors import UserError
from mlpt.text.normalize import is_encodable
from mlpt.workflows.applying.documents import Summary, translate_document
from mlpt.workflows.applying.vectors import FileIndex, documents_in

type Terms = str | PathLike[str] | Mapping[str, str]  # a glossary's file, or its entries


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
        self,
        texts: str,
        to: str,
        *,
        source: str | None = None,
        pivot: str | None = None,
        beam: int = 4,
        glossary: Terms | None = None,
        raw: bool = False,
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
        glossary: Terms | None = None,
        raw: bool = False,
    ) -> list[str]: ...

    def translate(
        self,
        texts: str | Sequence[str],
        to: str | Sequence[str],
        *,
        source: str | None = None,
        pivot: str | None = None,
        beam: int = 4,
        glossary: Terms | None = None,
        raw: bool = False,
    ) -> str | list[str]:
        """Translate into one language, or into one for each text. Line breaks and blank lines are kept.

        `source` chooses the rules that find sentences. With `pivot`, texts go through that language.
        `glossary` is a table's path or a dictionary. With `raw`, nothing is protected or repaired.
        A translation that reaches its length limit gives a warning.
        """
        found = self.translations(texts, to, source=source, pivot=pivot, beam=beam, glossary=glossary, raw=raw)
        if cut := [index for index, each in enumerate(found) if each.is_cut]:
            warnings.warn(f"The translations at {cut} reached their length limit, and are cut.", stacklevel=2)
        return found[0].text if isinstance(texts, str) else [each.text for each in found]

    def translations(
        self,
        texts: str | Sequence[str],
        to: str | Sequence[str],
        *,
        source: str | None = None,
        pivot: str | None = None,
        beam: int = 4,
        glossary: Terms | None = None,
        raw: bool = False,
    ) -> list[Translation]:
        """As `translate`, but always a list, and with the score and the flags of each text and its sentences."""
        paragraphs = [text.split("\n") for text in _listed(texts)]
        terms = _glossary(glossary, source, to)
        if not isinstance(to, str):
            if len(to) != len(paragraphs):
                raise UserError(f"There are {len(paragraphs)} texts and {len(to)} languages. Give one for each.")
            to = [language for language, lines in zip(to, paragraphs, strict=True) for _ in lines]
        lines = [line for own in paragraphs for line in own]
        found = iter(self._searching(beam, raw).alternatives(lines, to, source, pivot, glossary=terms))
        return [Translation.of_lines([next(found)[0] for _ in own]) for own in paragraphs]

    def translate_document(
        self,
        path: str | PathLike[str],
        out: str | PathLike[str],
        to: str,
        *,
        source: str | None = None,
        column: str | None = None,
        pivot: str | None = None,
        beam: int = 4,
        glossary: Terms | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Summary:
        """Write the same document in another language to `out`, which must be new.

        `column` is for a table. `progress` gets the number of segments that are done, and their total.
        """
        translator, terms = self._searching(beam), _glossary(glossary, source, to)
        translator.route(to, source, pivot)
        return translate_document(
            Path(path).expanduser(),
            Path(out).expanduser(),
            partial(translator.segments, target=to, source=source, pivot=pivot, glossary=terms),
            target_language=to,
            source_language=source,
            column=column,
            progress=progress,
        )

    def alternatives(
        self, text: str, to: str, count: int = 4, *, source: str | None = None, pivot: str | None = None
    ) -> list[Translation]:
        """Up to `count` different translations of one paragraph, best first, with their scores."""
        return self._searching(max(4, count)).alternatives(_listed([text]), to, source, pivot, count)[0]

    def embed(self, texts: str | Sequence[str], layer: int | None = None, language: str | None = None) -> np.ndarray:
        """A float32 vector for each text: the mean state of its tokens, by default in the last layer."""
        vectors = embed(self._encoder.reading(language), _listed(texts), layer)
        return vectors[0] if isinstance(texts, str) else vectors

    def index(
        self,
        paths: str | PathLike[str] | Sequence[str | PathLike[str]],
        layer: int | None = None,
        language: str | None = None,
    ) -> FileIndex:
        """Embed these documents, or folders of them, once. The result's `search` takes a list of queries."""
        named = [paths] if isinstance(paths, str | PathLike) else paths
        return FileIndex(self._encoder, documents_in([Path(path).expanduser() for path in named]), layer, language)

    def search(
        self,
        queries: str | Sequence[str],
        texts: Sequence[str],
        top: int = 5,
        layer: int | None = None,
        language: str | None = None,
        query_language: str | None = None,
    ) -> list[Hit] | list[list[Hit]]:
        """For each query, the closest of these texts, and the passage of each that matched."""
        encoder, asker = (self._encoder.reading(code) for code in (language, query_language or language))
        layer = encoder.neutral_layer if layer is None else layer
        index = Index(_listed(texts), partial(embed, encoder, layer=layer))
        found = index.search(embed(asker, _listed(queries), layer), top)
        return found[0] if isinstance(queries, str) else found

    @overload
    def fill_mask(self, text: str, top: int = 5) -> list[list[Suggestion]]: ...  # type: ignore[overload-overlap]

    @overload
    def fill_mask(self, text: Sequence[str], top: int = 5) -> list[list[list[Suggestion]]]: ...

    def fill_mask(
        self, text: str | Sequence[str], top: int = 5
    ) -> list[list[Suggestion]] | list[list[list[Suggestion]]]:
        """For each `<mask>` in the text, the `top` likeliest pieces."""
        found = fill_masks(self._encoder, _listed(text), top)
        return found[0] if isinstance(text, str) else found

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, texts: str, language: str | None = None, entities: bool = False
    ) -> list[Prediction]: ...

    @overload
    def predict(
        self, texts: Sequence[str], language: str | None = None, entities: bool = False
    ) -> list[list[Prediction]]: ...

    def predict(
        self, texts: str | Sequence[str], language: str | None = None, entities: bool = False
    ) -> list[Prediction] | list[list[Prediction]]:
        """What the head of `finetune --task` says of a text: one prediction, or one for each word or entity."""
        found = predict(self._opened.for_prediction(), _listed(texts), language=language, entities=entities)
        return found[0] if isinstance(texts, str) else found

    def _searching(self, beam: int, raw: bool = False) -> Translator:
        if (translator := self._translator) is None or (translator.beam, translator.raw) != (beam, raw):
            translator = self._translator = Translator(self._opened.for_translation(), beam, raw)
        return translator

    @cached_property
    def _encoder(self) -> Encoder:
        return encoder_of(self._opened)


def _glossary(terms: Terms | None, source: str | None, to: str | Sequence[str]) -> Glossary | None:
    if terms is None:
        return None
    if isinstance(terms, Mapping):
        return Glossary(terms.items())
    if source is None or not isinstance(to, str):
        raise UserError("A glossary's file needs `source` and one language in `to`, which choose its columns.")
    return read_glossary(Path(terms), source, to)


def _listed(texts: str | Sequence[str]) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):  # such as the NaN of an empty cell
            raise UserError(f"Text {index} is a {type(text).__name__}, not a string.")
        if not is_encodable(text):
            raise UserError(f"Text {index} holds bytes that were not decoded. Read its file in its own encoding.")
    return listed
