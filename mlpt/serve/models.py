"""The models that a server holds, and which of them answers a request."""

__lazy_modules__ = [
    "mlpt.inference.embedding",
    "mlpt.inference.hub_encoder",
    "mlpt.inference.prediction",
    "mlpt.inference.search",
    "mlpt.model.stored",
]

import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from mlpt.inference.embedding import embed_pieces, text_means, window_means
from mlpt.inference.hub_encoder import encoder_of
from mlpt.inference.prediction import Prediction, predict
from mlpt.inference.search import Hit, Index
from mlpt.inference.translation.results import Sentence
from mlpt.inference.translation.sentence_translator import Request
from mlpt.inference.translation.translator import Translator
from mlpt.interop.exported import ExportedTranslator
from mlpt.interop.hub import HubModel
from mlpt.interop.loading import load_model
from mlpt.model.stored import Model
from mlpt.serve import limits
from mlpt.serve.batcher import Batcher
from mlpt.serve.languages import identifiable, served_code
from mlpt.support.errors import UserError
from mlpt.text.scripts import identifier
from mlpt.text.windows import Window

_PIECE_CHARACTERS = 4  # roughly; the batcher measures work in characters


class PooledTranslator(Translator):
    """The command's translator, whose sentences share batches with those of other requests."""

    def __init__(self, model: "Model | ExportedTranslator", batcher: Batcher) -> None:
        super().__init__(model)
        self._batcher = batcher
        self._work = cache(lambda count: partial(Translator.translate_sentences, self, count=count))

    def translate_sentences(self, requests: list[Request], count: int) -> list[list[Sentence]]:
        return self._batcher.run(self._work(count), requests, lambda request: len(request.sentence))


class ServedModel:
    def __init__(self, name: str, spec: str, batcher: Batcher) -> None:
        self.name, self._batcher, self._opened = name, batcher, load_model(spec, device=None)
        self.translator: PooledTranslator | None = None
        self.sources: Sequence[str] = ()
        self.targets: Sequence[str] = ()
        self.tasks: list[str] = []
        model = self._opened.native
        if not isinstance(model, HubModel) and model.target_languages:
            self.translator = PooledTranslator(model, batcher)
            self.sources, self.targets = model.vocabulary.source_languages, model.target_languages
            if model.vocabulary.reads_any_language:  # it takes any code, but a page needs a list
                self.sources = sorted({*self.sources, *identifiable()})
            self.tasks.append("translate")
            # The first sentence is slow, and shows a model that cannot run.
            self.translator.translate(["One. Two."], self.targets[0], self.sources[0])
        if not isinstance(model, ExportedTranslator):
            self._encoder = encoder_of(self._opened)
            self._languages = () if isinstance(model, HubModel) else model.vocabulary.languages
            self._work = cache(partial)  # equal work must be one object, to share a batch
            self.tasks.append("embed")
            if not isinstance(model, HubModel) and model.transformer.config.labels:
                self.tasks.append("predict")

    def embed(self, texts: list[str], language: str | None, layer: int | None = None) -> list[tuple[np.ndarray, int]]:
        """Each text's vector, and the number of its pieces. Other requests get a turn between a long text's windows."""
        language, run = self._spelled(language), self._batcher.run
        if max(map(len, texts)) <= limits.SHORT_CHARACTERS:
            return run(self._work(self._embed, language, layer), texts, len)
        pieces = run(self._work(self._encoder.tokenize), texts, len)
        windows = self._encoder.windows(pieces)
        means = run(self._work(self._means, language, layer), windows, lambda own: _PIECE_CHARACTERS * len(own.ids))
        return list(zip(text_means(self._encoder, windows, np.array(means)), map(len, pieces), strict=True))

    def search(
        self, queries: list[str], documents: list[str], top: int, language: str | None, query_language: str | None
    ) -> "list[list[Hit]]":
        def vectors(language: str | None, texts: list[str]) -> np.ndarray:
            return np.array([vector for vector, _ in self.embed(texts, language, self._encoder.neutral_layer)])

        return Index(documents, partial(vectors, language)).search(vectors(query_language or language, queries), top)

    def predict(self, texts: list[str], language: str | None, entities: bool) -> "list[list[Prediction]]":
        return self._batcher.run(self._work(self._predict, self._spelled(language), entities), texts, len)

    def _spelled(self, language: str | None) -> str | None:
        if language and self._languages:
            return served_code(language, self._languages)
        try:
            self._encoder.reading(None)
        except UserError:
            raise UserError("Invalid request: missing language parameter, which this model needs") from None
        return None

    def _embed(self, language: str | None, layer: int | None, texts: list[str]) -> list[tuple[np.ndarray, int]]:
        encoder = self._encoder.reading(language)
        pieces = encoder.tokenize(texts)
        return list(zip(embed_pieces(encoder, pieces, [layer])[0], map(len, pieces), strict=True))

    def _means(self, language: str | None, layer: int | None, windows: list[Window]) -> list[np.ndarray]:
        return list(window_means(self._encoder.reading(language), windows, [layer])[0])

    def _predict(self, language: str | None, entities: bool, texts: list[str]) -> "list[list[Prediction]]":
        return predict(self._opened.for_prediction(), texts, language=language, entities=entities)


class Models:
    """In the order given, which is the order in which they are tried."""

    def __init__(self, specs: Sequence[str]) -> None:
        batcher = self.batcher = Batcher()
        self.named = {name: ServedModel(name, spec, batcher) for name, spec in zip(_names(specs), specs, strict=True)}
        self.targets: dict[str, list[str]] = {}  # of each source
        for model in self.named.values():
            for source in model.sources:
                self.targets[source] = sorted({*self.targets.get(source, ()), *model.targets})
        self.languages = sorted({*self.targets}.union(*self.targets.values()))
        identifier()  # or each of the first requests to detect a language would load a copy

    def able_to(self, task: str, name: str | None = None) -> list[ServedModel]:
        if not (able := [model for model in self.named.values() if task in model.tasks]):
            raise UserError(f"No model on this server can {task}.")
        if not (chosen := [model for model in able if name in (None, model.name)]):
            raise UserError(f"No model of that name can {task}. Choose from: {', '.join(each.name for each in able)}.")
        return chosen


def _names(specs: Sequence[str]) -> list[str]:
    """A folder goes by the shortest end of its path that tells it from the others."""
    paths = [(spec,) if spec.startswith("hf:") and not Path(spec[3:]).exists() else _parts(spec) for spec in specs]
    if len(set(paths)) < len(paths):
        raise UserError("A model is named twice. Name each one once.")

    def name(own: tuple[str, ...]) -> str:
        ends = (own[-count:] for count in range(1, len(own) + 1))
        return "/".join(next(end for end in ends if sum(path[-len(end) :] == end for path in paths) == 1))

    return list(map(name, paths))


def _parts(spec: str) -> tuple[str, ...]:
    return Path(os.path.abspath(Path(spec.removeprefix("hf:")).expanduser())).parts  # noqa: PTH100, links keep their names
