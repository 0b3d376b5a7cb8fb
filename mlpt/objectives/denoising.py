"""The decoder learns from monolingual text, by restoring a sentence from a shuffled copy with gaps."""

from dataclasses import replace

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from mlpt.data.batching.batch import BatchReader, View
from mlpt.data.batching.shuffle import mix, uniform
from mlpt.data.batching.streams import MONO, Examples
from mlpt.model.sequences import Sequences, positions_in
from mlpt.objectives.base import Share
from mlpt.objectives.translation import Translation, TranslationConfig
from mlpt.text.tokenizer import Tokenizer


class DenoisingConfig(TranslationConfig):
    rate: Share = 0.35  # of the pieces that are hidden
    span: PositiveInt = 3
    shuffle_words: NonNegativeInt = 2  # how far a word may move


class NoisedText(View):
    def read(self, reader: BatchReader, examples: Examples) -> tuple[Sequences, None]:
        return corrupt(reader.sequences(examples, 0), examples.keys, self.settings, reader.vocabulary), None


class Denoising(Translation[DenoisingConfig]):
    defaults = DenoisingConfig()

    @property
    def source(self) -> View:
        return NoisedText("noised", MONO, self.config, salt=4)


def corrupt(text: Sequences, keys: np.ndarray, config: DenoisingConfig, vocabulary: Tokenizer) -> Sequences:
    """Shuffle words locally, then put one <mask> in the place of each hidden run of pieces."""
    owners, positions = np.repeat(np.arange(len(text)), text.lengths), positions_in(text.lengths)
    is_edge = ~vocabulary.source_frame.is_text(text.lengths)

    words = np.cumsum(vocabulary.starts_word[text.ids * ~is_edge] & ~is_edge)
    words -= words[text.starts][owners]
    places = words + (config.shuffle_words + 1) * uniform(mix(keys[owners], words), 3)
    places[is_edge] = np.where(positions[is_edge] >= len(vocabulary.source_frame.before), np.inf, -np.inf)
    ids = text.ids[np.lexsort((places, owners))]

    # Spans lie on a grid that is shifted at random for each example.
    spans = (positions + (mix(keys, 4) % config.span).astype(np.int64)[owners]) // config.span
    hidden = (uniform(mix(keys[owners], spans), 5) < config.rate) & ~is_edge
    ids[hidden] = vocabulary.mask
    kept = ~(hidden & np.roll(hidden, 1))
    return replace(text, ids=ids[kept], lengths=np.bincount(owners[kept]))
