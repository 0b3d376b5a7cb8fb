"""Corrupts text for the denoising objective. As with masking, each example's key alone decides how."""

from dataclasses import replace

import numpy as np

from mlpt.config import DenoisingConfig
from mlpt.data.batching.shuffle import mix, uniform
from mlpt.model.sequences import Sequences, positions_in
from mlpt.text.vocabulary import Vocabulary


def corrupt(text: Sequences, keys: np.ndarray, config: DenoisingConfig, vocabulary: Vocabulary) -> Sequences:
    """Shuffle words locally, then put one <mask> in the place of each hidden run of pieces."""
    owners, positions = np.repeat(np.arange(len(text)), text.lengths), positions_in(text.lengths)
    is_edge = (positions == 0) | (positions == text.lengths[owners] - 1)

    words = np.cumsum(vocabulary.starts_word[text.ids])
    words -= words[text.starts][owners]
    places = words + (config.shuffle_words + 1) * uniform(mix(keys[owners], words), 3)
    places[is_edge] = np.where(positions[is_edge], np.inf, -np.inf)
    ids = text.ids[np.lexsort((places, owners))]

    # Spans lie on a grid that is shifted at random for each example.
    spans = (positions + (mix(keys, 4) % config.span).astype(np.int64)[owners]) // config.span
    hidden = (uniform(mix(keys[owners], spans), 5) < config.rate) & ~is_edge
    ids[hidden] = vocabulary.mask
    kept = ~(hidden & np.roll(hidden, 1))
    return replace(text, ids=ids[kept], lengths=np.bincount(owners[kept]))
