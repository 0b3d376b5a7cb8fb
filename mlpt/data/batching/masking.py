"""BERT's masking, drawn from each example's key, so that it does not depend on who else is in the batch."""

from dataclasses import dataclass, replace

import numpy as np

from mlpt.data.batching.shuffle import mix, uniform
from mlpt.model.sequences import Sequences, positions_in
from mlpt.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Masked:
    sequences: Sequences
    positions: np.ndarray  # of the tokens to predict, in the flat layout
    targets: np.ndarray


def mask_counts(lengths: np.ndarray, keys: np.ndarray, rate: float) -> np.ndarray:
    """Rounded at random, so that short sentences get the rate too; it can be 0."""
    return (lengths * rate + uniform(keys, 0)).astype(np.int64)


def mask(sequences: Sequences, keys: np.ndarray, rate: float, vocabulary: Tokenizer) -> Masked:
    """Choose `rate` of the pieces of framed sources. Of those, 80% become <mask>, 10% a random piece."""
    frame = vocabulary.source_frame
    lengths = sequences.lengths - frame.count
    owners, inside = np.repeat(np.arange(len(lengths)), lengths), positions_in(lengths)
    token_keys = mix(keys[owners], inside + 1)
    shuffled = np.argsort(owners + uniform(token_keys, 0), kind="stable")
    chosen = np.sort(shuffled[inside < mask_counts(lengths, keys, rate)[owners]])
    positions = sequences.starts[owners[chosen]] + len(frame.before) + inside[chosen]

    targets, fate = sequences.ids[positions], uniform(token_keys[chosen], 1)
    random_pieces = vocabulary.text_ids[mix(token_keys[chosen], 2) % len(vocabulary.text_ids)]
    ids = sequences.ids.copy()
    ids[positions] = np.select([fate < 0.8, fate < 0.9], [vocabulary.mask, random_pieces], targets)
    return Masked(replace(sequences, ids=ids), positions, targets)
