"""Vectors for sentences and for words. A text too long for the model goes in parts, and none of it is dropped."""

from collections.abc import Sequence

import numpy as np

from mlpt.inference.encoder import Encoder
from mlpt.support.errors import UserError


def embed(encoder: Encoder, texts: Sequence[str], layer: int | None = None) -> np.ndarray:
    """[texts, width] in float32: the mean state of all tokens, marks included. By default of the last layer."""
    return embed_layers(encoder, texts, [layer])[0]


def embed_layers(encoder: Encoder, texts: Sequence[str], layers: Sequence[int | None]) -> np.ndarray:
    """[layers, texts, width], from one pass."""
    if isinstance(texts, str):
        raise TypeError("texts must be a list of strings, not one string")
    return embed_pieces(encoder, encoder.tokenize(texts), layers)


def embed_pieces(encoder: Encoder, sequences: Sequence[list[int]], layers: Sequence[int | None]) -> np.ndarray:
    """[layers, sequences, width] for ids that have no marks."""
    wanted = [encoder.check_layer(layer) for layer in layers]
    parts, owners = _parts(encoder, sequences)
    lengths = np.array([len(part) + encoder.source_frame.count for part in parts])
    shares = (lengths / np.bincount(owners, lengths)[owners]).astype(np.float32)
    vectors = np.zeros((len(wanted), len(sequences), encoder.width), np.float32)
    for chosen, batch in encoder.batches(parts):
        states = encoder.states(batch)
        for sums, layer in zip(vectors, wanted, strict=True):
            np.add.at(sums, owners[chosen], batch.mean(states[layer]).cpu().numpy() * shares[chosen, None])
    return _finite(vectors)


def embed_words(encoder: Encoder, sentences: Sequence[Sequence[str]], layer: int | None = None) -> list[np.ndarray]:
    """For each sentence [words, width]: the mean state of each word's pieces, in the context of the sentence."""
    layer = encoder.check_layer(layer)
    distinct = list(dict.fromkeys(word for words in sentences for word in words))
    # The space is for byte-level tokenisers, which add none. Some drop invisible characters, and so whole words.
    encoded = encoder.tokenize([f" {word}" for word in distinct])
    pieces = {word: ids or [encoder.unknown] for word, ids in zip(distinct, encoded, strict=True)}
    parts, _ = _parts(encoder, [[index for word in words for index in pieces[word]] for words in sentences])
    counts = np.array([len(pieces[word]) for words in sentences for word in words], np.int64)
    part_ends = np.cumsum([len(part) for part in parts], dtype=np.int64)
    words_of_part = np.split(np.repeat(np.arange(len(counts)), counts), part_ends)

    sums = np.zeros((len(counts), encoder.width), np.float32)
    for chosen, batch in encoder.batches(parts):
        states_TD = encoder.states(batch)[layer].float().cpu().numpy()
        inner_TD = states_TD[encoder.source_frame.is_text(batch.lengths)]
        np.add.at(sums, np.concatenate([words_of_part[index] for index in chosen]), inner_TD)
    sums /= counts[:, None]
    return np.split(_finite(sums), np.cumsum([len(words) for words in sentences], dtype=np.int64))[:-1]


def _parts(encoder: Encoder, sequences: Sequence[list[int]]) -> tuple[list[list[int]], np.ndarray]:
    """The parts of all sequences, and the sequence that each belongs to."""
    split = [encoder.split(ids) for ids in sequences]
    owners = np.repeat(np.arange(len(split)), np.array([len(parts) for parts in split], np.int64))
    return [part for parts in split for part in parts], owners


def _finite(vectors: np.ndarray) -> np.ndarray:
    if not np.isfinite(vectors).all():
        raise UserError("The model's states are not finite, so its training diverged. Use an earlier model.")
    return vectors
