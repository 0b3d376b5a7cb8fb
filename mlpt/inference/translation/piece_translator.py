"""From pieces to pieces, with a model or with its CTranslate2 export. It frames them, and makes batches."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlpt.inference.length_batches import longest_first
from mlpt.interop.exported import ExportedTranslator
from mlpt.model.hypotheses import Hypothesis, Search, unwritable_ids
from mlpt.support.errors import UserError
from mlpt.text.languages import listing, tag_among

if TYPE_CHECKING:
    from mlpt.model.stored import Model

type Pieces = Sequence[Sequence[int]]  # of several texts, without marks
type Tags = Sequence[tuple[int, int]]  # for each text, those of its source and its target
_MOST_LOGITS = 1 << 26  # CTranslate2 holds a whole batch's at once


class PieceTranslator:
    """It holds copies of some weights, so make a new one once the model has trained on."""

    def __init__(self, model: "Model | ExportedTranslator", beam: int = 4) -> None:
        if not model.target_languages:
            raise UserError("This model has not learned to translate. Train it on parallel text with `mlpt finetune`.")
        if not 1 <= beam <= 256:
            raise UserError(f"The beam must be from 1 to 256, not {beam}.")
        self.vocabulary, self.languages, self.beam = model.vocabulary, model.target_languages, beam
        self._search: Search
        if isinstance(model, ExportedTranslator):
            self._search, config = model, model.config
        else:
            from mlpt.inference.translation.beam_search import BeamSearch  # an export starts faster without torch

            vocabulary, config = model.vocabulary, model.transformer.config
            self._search = BeamSearch(model.transformer, vocabulary.eos, unwritable_ids(vocabulary))
        self.most_pieces = self.vocabulary.most_pieces(config.translated_length)

    def target_language(self, code: str) -> str:
        """As the model spells it."""
        if not is_among(code, self.languages):
            known = listing(self.languages, code)
            raise UserError(
                f"The model has not learned to translate into '{code}'. It writes: {known}. Use such a code."
            )
        return tag_among(code, self.languages)

    def tags(self, source: str | None, target: str) -> tuple[int, int]:
        """A model that is not told the source's language has no place for its tag, so any will do."""
        return self.vocabulary.tag(self.vocabulary.source_language(source) or target), self.tag(target)

    def tag(self, language: str) -> int:
        return self.vocabulary.tag(self.target_language(language))

    def translate_ids(
        self,
        sources: Pieces,
        tags: Sequence[int],
        limits: Sequence[int] | None = None,
        source_tags: Sequence[int] | None = None,
    ) -> list[list[int]]:
        """The best output for each source, of at most its limit of pieces. Neither has marks."""
        if source_tags is None:
            language = self.vocabulary.source_language(None)
            source_tags = tags if language is None else [self.vocabulary.tag(language)] * len(tags)
        pairs = list(zip(source_tags, tags, strict=True))
        return [found[0].ids for found in self.hypotheses(sources, pairs, self.limits(sources, limits))]

    def limits(self, sources: Pieces, given: Sequence[int] | None = None) -> list[int]:
        # Generous, because a script that falls back to bytes takes several times the pieces of its source.
        limits = [4 * len(ids) + 32 for ids in sources] if given is None else given
        return [max(1, min(limit, self.most_pieces)) for limit in limits]

    def hypotheses(
        self, sources: Pieces, tags: Tags, limits: Sequence[int], unique_grams: int = 0
    ) -> list[list[Hypothesis]]:
        source_frame, target_frame = self.vocabulary.source_frame, self.vocabulary.target_frame
        framed = [source_frame.around(ids, *pair) for ids, pair in zip(sources, tags, strict=True)]
        starts = [target_frame.around((), *pair)[:-1] for pair in tags]

        def search(batch: list[int]) -> list[list[Hypothesis]]:
            own = [framed[at] for at in batch], [starts[at] for at in batch], [limits[at] for at in batch]
            return self._search(*own, self.beam, unique_grams)

        return _in_batches(search, list(map(len, framed)), self._search.batch_tokens // self.beam)

    def log_probs(self, sources: Pieces, targets: Pieces, tags: Tags) -> list[np.ndarray]:
        """Of each piece of each target, as a translation of its source."""
        source_frame, target_frame = self.vocabulary.source_frame, self.vocabulary.target_frame

        def score(batch: list[int]) -> list[np.ndarray]:
            return self._search.log_probs(
                [source_frame.around(sources[at][: self.most_pieces], *tags[at]) for at in batch],
                [target_frame.around(targets[at][: self.most_pieces], *tags[at]) for at in batch],
            )

        lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
        tokens = min(self._search.batch_tokens // 2, _MOST_LOGITS // len(self.vocabulary))
        found = _in_batches(score, lengths, tokens)
        return [own[-1 - min(len(ids), self.most_pieces) : -1] for own, ids in zip(found, targets, strict=True)]


def _in_batches[Result](work: Callable[[list[int]], list[Result]], lengths: list[int], tokens: int) -> list[Result]:
    found: dict[int, Result] = {}
    for batch in longest_first(lengths, tokens, least_length=16):
        found.update(zip(batch, work(batch), strict=True))
    return [found[index] for index in range(len(lengths))]


def is_among(language: str, known: Sequence[str]) -> bool:
    """False for a word that is no code, so that it too gets the model's list."""
    try:
        return tag_among(language, known) in known
    except UserError:
        return False
