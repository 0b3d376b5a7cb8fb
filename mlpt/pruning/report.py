"""A model's size, speed and quality by language."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from mlpt.evaluation.findings import Findings
from mlpt.evaluation.metrics.translation import bleu
from mlpt.evaluation.results import Settings
from mlpt.evaluation.subject import Subject
from mlpt.evaluation.tasks.masked_loss import measure_masked_loss
from mlpt.evaluation.tasks.retrieval import retrieve
from mlpt.evaluation.text_sets import TextSet
from mlpt.inference.embedding import embed
from mlpt.inference.encoder import ModelEncoder
from mlpt.inference.translation.translator import Translator
from mlpt.model.stored import Model
from mlpt.model.vocabulary_change import change_vocabulary
from mlpt.pruning.excerpt import Stream, Table, streams_of
from mlpt.support.console import say

_SENTENCES, _FEWEST_SENTENCES = 1000, 100  # in all, and of each language or direction
_Examples = dict[tuple[str, ...], list[list[str]]]  # by language or direction, the sentences of each side


@dataclass(frozen=True)
class Measured:
    facts: dict[str, int]
    scores: dict[tuple[str, str], float]  # by measure and language, from 0 to 100


class Yardstick:
    """The same held-out sentences for each model."""

    def __init__(self, tables: list[Table], translates: bool) -> None:
        self._translates = translates
        is_held_out = bool(streams_of(tables, "valid", pairs=translates))
        if not is_held_out:
            say("There is no validation text, so quality is measured on training text. Add some with --valid.")
        self._pairs, self._singles = (
            _examples(streams_of(tables, "valid" if is_held_out else "train", pairs)) for pairs in (True, False)
        )

    def measure(self, model: Model, name: str) -> Measured:
        speed, scores = self._translation(model) if self._translates else self._encoding(model, name)
        shape, weights = model.transformer.config, list(model.transformer.parameters())
        facts = {
            "parameters": sum(weight.numel() for weight in weights),
            "kilobytes of weights": sum(weight.nbytes for weight in weights) // 1000,
            "vocabulary": len(model.vocabulary),
            "encoder layers": shape.encoder_layers,
            "decoder layers": shape.decoder_layers,
            "heads": shape.heads,
            "feed-forward units": shape.ffn_width,
            "sentences a second": max(1, round(speed)),
        }
        return Measured({key: value for key, value in facts.items() if value}, scores)

    def _translation(self, model: Model) -> tuple[float, dict[tuple[str, str], float]]:
        translator, scores, seconds = Translator(model, beam=1, raw=True), {}, 0.0
        for (source, target), (texts, references) in self._pairs.items():
            translator.translate(texts[:1], target, source)  # what a first call loads is not timed
            start = time.perf_counter()
            hypotheses = translator.translate(texts, target, source)
            seconds += time.perf_counter() - start
            scores["greedy BLEU", f"{source}-{target}"] = bleu(hypotheses, references, target)
        return sum(len(texts) for texts, _ in self._pairs.values()) / seconds, scores

    def _encoding(self, model: Model, name: str) -> tuple[float, dict[tuple[str, str], float]]:
        languages = [language for (language,) in self._singles]
        if not all(map(ModelEncoder(model).reads, languages)):  # mT5 as published, which pruning has given their tags
            model = change_vocabulary(model, model.vocabulary.with_languages(languages))
        encoder, findings = ModelEncoder(model), Findings(Settings())
        texts = {language: sentences for (language,), (sentences,) in self._singles.items()}
        measure_masked_loss(Subject(name, encoder, encoder.layers), TextSet("your text", texts, False), findings)
        scores = {("masked accuracy", row.language): row.accuracy for row in findings.results.mlm}
        sentences = defaultdict[str, set[str]](set)
        for codes, sides in (self._singles | self._pairs).items():
            for language, side in zip(codes, sides, strict=True):
                sentences[language].update(side)
        vectors, start = {}, time.perf_counter()
        for language, own in sentences.items():
            vectors[language] = dict(zip(sorted(own), embed(encoder.reading(language), sorted(own)), strict=True))
        speed = sum(map(len, sentences.values())) / (time.perf_counter() - start)
        for direction, (queries, documents) in self._pairs.items():
            by_language = zip(direction, (queries, documents), strict=True)
            asked, offered = (np.stack([vectors[code][text] for text in side]) for code, side in by_language)
            found = retrieve(asked, offered, "centred")
            right = [documents[index] == document for index, document in zip(found, documents, strict=True)]
            scores["retrieval", "-".join(direction)] = 100 * float(np.mean(right))
        return speed, scores


def _examples(streams: list[Stream]) -> _Examples:
    """Of the many directions of a multi-way corpus, those that show a language in a new role."""
    by_languages = defaultdict(list)
    for stream in streams:
        by_languages[stream.languages].append(stream)
    shown, roles = [], set[tuple[int, str]]()
    for languages in sorted(by_languages):
        if not roles.issuperset(enumerate(languages)):
            shown.append(languages)
            roles.update(enumerate(languages))
    count = max(_FEWEST_SENTENCES, _SENTENCES // max(1, len(shown)))
    rows = {languages: list(islice(_whole_rows(by_languages[languages]), count)) for languages in shown}
    return {languages: list(map(list, zip(*own, strict=True))) for languages, own in rows.items() if own}


def _whole_rows(streams: list[Stream]) -> Iterator[list[str]]:
    return filter(all, (stream.example(row) for stream in streams for row in range(len(stream.table.rows))))
