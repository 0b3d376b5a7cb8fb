"""From text to its translation, with a model or with its CTranslate2 export."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mlpt.inference.length_batches import longest_first
from mlpt.interop.exported import ExportedTranslator
from mlpt.model.hypotheses import Hypothesis, Search, unwritable_ids
from mlpt.support.errors import UserError
from mlpt.text.framing import SOURCE_TAG
from mlpt.text.languages import canonical, tag_among
from mlpt.text.normalize import normalize
from mlpt.text.sentences import sentence_gap, split_sentences

if TYPE_CHECKING:
    from mlpt.model.stored import Model


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # the mean log-probability of a sentence's pieces, averaged over the sentences; 0 for a blank
    is_cut: bool = False  # a sentence reached the limit on its length


class Translator:
    """It holds copies of some weights, so make a new one once the model has trained on."""

    def __init__(self, model: "Model | ExportedTranslator", beam: int = 4) -> None:
        if not model.target_languages:
            raise UserError("This model has not learned to translate. Train it on parallel text with `mlpt finetune`.")
        if not 1 <= beam <= 256:
            raise UserError(f"The beam must be from 1 to 256, not {beam}.")
        self._vocabulary, self.languages, self.beam = model.vocabulary, model.target_languages, beam
        self._search: Search
        if isinstance(model, ExportedTranslator):
            self._search, config = model, model.config
        else:
            from mlpt.inference.translation.beam_search import BeamSearch  # an export starts faster without torch

            vocabulary, config = model.vocabulary, model.transformer.config
            self._search = BeamSearch(model.transformer, vocabulary.eos, unwritable_ids(vocabulary))
        self._most_pieces = self._vocabulary.most_pieces(config.max_length)

    def tag(self, language: str) -> int:
        if not _is_among(language, self.languages):
            known = " ".join(sorted(self.languages))
            raise UserError(
                f"The model has not learned to translate into '{language}'. It writes: {known}. Use such a code."
            )
        return self._vocabulary.tag(language)

    def translate(
        self,
        texts: Sequence[str],
        language: str | Sequence[str],
        source: str | None = None,
        pivot: str | None = None,
    ) -> list[str]:
        """The best translation of each text."""
        return [found[0].text for found in self.alternatives(texts, language, source, pivot)]

    def alternatives(
        self,
        texts: Sequence[str],
        language: str | Sequence[str],
        source: str | None = None,
        pivot: str | None = None,
        count: int = 1,
    ) -> list[list[Translation]]:
        """Up to `count` different translations of each text, best first, into one language or into one for each text.

        A blank stays blank. `source` tells how to find sentences. With `pivot`, texts go through that language.
        """
        languages = [language] * len(texts) if isinstance(language, str) else list(language)
        if len(languages) != len(texts):
            raise UserError(f"There are {len(texts)} texts and {len(languages)} languages. Give one, or one for each.")
        if not 1 <= count <= self.beam:
            raise UserError(f"Ask for 1 translation at least, and no more than the beam of {self.beam}; not {count}.")
        for code in {language} if isinstance(language, str) else set(language):
            self.tag(code)
        source, languages = self._source(source), [canonical(code) for code in languages]
        if pivot is None or canonical(pivot) == source:
            return self._translate(texts, languages, source, count)
        self.tag(pivot)
        pivot = canonical(pivot)
        results = self._translate(texts, [pivot] * len(texts), source, count)
        onward = [index for index, code in enumerate(languages) if code != pivot]
        halfway = [results[index][0] for index in onward]
        ends = self._translate([each.text for each in halfway], [languages[index] for index in onward], pivot, count)
        for index, first, found in zip(onward, halfway, ends, strict=True):
            results[index] = [replace(each, is_cut=each.is_cut or first.is_cut) for each in found]
        return results

    def translate_ids(
        self,
        sources: Sequence[Sequence[int]],
        tags: Sequence[int],
        limits: Sequence[int] | None = None,
        source_tags: Sequence[int] | None = None,
    ) -> list[list[int]]:
        """The best output for each source, of at most its limit of pieces. Neither has marks."""
        return [found[0].ids for found in self._hypotheses(sources, source_tags, tags, self._limits(sources, limits))]

    def _source(self, language: str | None) -> str | None:
        """Even where the encoder is told no language, one that it never saw would give nonsense."""
        if language is not None and not _is_among(language, self._vocabulary.languages):
            known = " ".join(sorted(self._vocabulary.languages))
            raise UserError(f"The model does not know '{language}'. It knows: {known}. Use such a code.")
        return language and canonical(language)

    def _translate(
        self, texts: Sequence[str], languages: Sequence[str], source: str | None, count: int
    ) -> list[list[Translation]]:
        parts = [self._parts(text, source) for text in texts]
        sources = [ids for own in parts for ids in own]
        tags = [self._vocabulary.tag(code) for code, own in zip(languages, parts, strict=True) for _ in own]
        source_tags = None if source is None else [self._vocabulary.tag(source)] * len(sources)
        limits = self._limits(sources)
        found = zip(self._hypotheses(sources, source_tags, tags, limits), limits, strict=True)
        return [
            _best_paragraphs([self._distinct(*next(found), count) for _ in own], sentence_gap(code), count)
            for code, own in zip(languages, parts, strict=True)
        ]

    def _parts(self, text: str, language: str | None) -> list[list[int]]:
        """The pieces of each sentence. One that is too long for the model goes in parts."""
        sentences = self._vocabulary.encode_normalized(split_sentences(normalize(text), language))
        return [part for ids in sentences if ids for part in self._vocabulary.split(ids, self._most_pieces)]

    def _distinct(self, hypotheses: list[Hypothesis], limit: int, count: int) -> list[Translation]:
        """Different pieces may spell the same text."""
        if math.isnan(hypotheses[0].score):
            raise UserError("The model's scores are not finite, so its training diverged. Use an earlier model.")
        found: dict[str, Translation] = {}
        for hypothesis in hypotheses:
            text = self._vocabulary.decode(hypothesis.ids)
            found.setdefault(text, Translation(text, hypothesis.score, len(hypothesis.ids) >= limit))
            if len(found) == count:
                break
        return list(found.values())

    def _limits(self, sources: Sequence[Sequence[int]], given: Sequence[int] | None = None) -> list[int]:
        # Generous, because a script that falls back to bytes takes several times the pieces of its source.
        limits = [4 * len(ids) + 32 for ids in sources] if given is None else given
        return [max(1, min(limit, self._most_pieces)) for limit in limits]

    def _hypotheses(
        self,
        sources: Sequence[Sequence[int]],
        source_tags: Sequence[int] | None,
        tags: Sequence[int],
        limits: Sequence[int],
    ) -> list[list[Hypothesis]]:
        if source_tags is None and SOURCE_TAG in self._vocabulary.framing.marks:
            raise UserError("This model must be told the language of its input. Give it with --from.")
        source_frame, target_frame = self._vocabulary.source_frame, self._vocabulary.target_frame
        pairs = list(zip(tags if source_tags is None else source_tags, tags, strict=True))
        framed = [source_frame.around(ids, *pair) for ids, pair in zip(sources, pairs, strict=True)]
        starts = [target_frame.around((), *pair)[:-1] for pair in pairs]
        found: dict[int, list[Hypothesis]] = {}
        for batch in longest_first(list(map(len, framed)), self._search.batch_tokens // self.beam, least_length=16):
            own = [framed[at] for at in batch], [starts[at] for at in batch], [limits[at] for at in batch]
            found.update(zip(batch, self._search(*own, self.beam), strict=True))
        return [found[index] for index in range(len(sources))]


def _is_among(language: str, known: Sequence[str]) -> bool:
    """False for a word that is no code, so that it too gets the model's list."""
    try:
        return tag_among(language, known) in known
    except UserError:
        return False


def _best_paragraphs(sentences: list[list[Translation]], gap: str, count: int) -> list[Translation]:
    """The best ways to choose one translation of each sentence."""
    if len(sentences) <= 1:
        return sentences[0] if sentences else [Translation("", 0.0)]
    half = len(sentences) // 2
    first, second = (_best_paragraphs(part, gap, count) for part in (sentences[:half], sentences[half:]))
    share, found = half / len(sentences), dict[str, Translation]()
    scored = [(share * start.score + (1 - share) * end.score, start, end) for start in first for end in second]
    for score, start, end in sorted(scored, key=lambda choice: -choice[0]):
        text = f"{start.text}{gap}{end.text}".strip()
        found.setdefault(text, Translation(text, score, start.is_cut or end.is_cut))
    return list(found.values())[:count]
