"""Vectors for sentences and for words. A text too long for the model goes in windows, and none of it is dropped."""

from collections.abc import Sequence

import numpy as np

from mlpt.inference.encoder import Encoder
from mlpt.model.sequences import Sequences
from mlpt.support.errors import UserError
from mlpt.text.windows import is_own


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
    windows, frame = encoder.windows(sequences), encoder.source_frame
    texts = np.array([window.text for window in windows], np.int64)
    counts = np.array([len(window.own) + frame.count for window in windows], np.int64)
    shares = (counts / np.bincount(texts, counts)[texts]).astype(np.float32)
    vectors = np.zeros((len(wanted), len(sequences), encoder.width), np.float32)
    for chosen, batch in encoder.batches([window.ids for window in windows]):
        states, counted = encoder.states(batch), is_own([windows[index] for index in chosen], frame, marks=True)
        own = Sequences(batch.ids[counted], counts[chosen], batch.device)
        for sums, layer in zip(vectors, wanted, strict=True):
            states_TD = states[layer] if counted.all() else states[layer][np.flatnonzero(counted)]
            np.add.at(sums, texts[chosen], own.mean(states_TD).cpu().numpy() * shares[chosen, None])
    return _finite(vectors)


def embed_words(encoder: Encoder, sentences: Sequence[Sequence[str]], layer: int | None = None) -> list[np.ndarray]:
    """For each sentence [words, width]: the mean state of each word's pieces, in the context of the sentence."""
    layer = encoder.check_layer(layer)
    distinct = list(dict.fromkeys(word for words in sentences for word in words))
    # The space is for byte-level tokenisers, which add none. Some drop invisible characters, and so whole words.
    encoded = encoder.tokenize([f" {word}" for word in distinct])
    pieces = {word: ids or [encoder.unknown] for word, ids in zip(distinct, encoded, strict=True)}
    windows = encoder.windows([[index for word in words for index in pieces[word]] for words in sentences])
    counts = np.array([len(pieces[word]) for words in sentences for word in words], np.int64)
    window_ends = np.cumsum([len(window.own) for window in windows], dtype=np.int64)
    words_of_window = np.split(np.repeat(np.arange(len(counts)), counts), window_ends)

    sums = np.zeros((len(counts), encoder.width), np.float32)
    for chosen, batch in encoder.batches([window.ids for window in windows]):
        states_TD = encoder.states(batch)[layer].float().cpu().numpy()
        own_TD = states_TD[is_own([windows[index] for index in chosen], encoder.source_frame)]
        np.add.at(sums, np.concatenate([words_of_window[index] for index in chosen]), own_TD)
    sums /= counts[:, None]
    return np.split(_finite(sums), np.cumsum([len(words) for words in sentences], dtype=np.int64))[:-1]


def _finite(vectors: np.ndarray) -> np.ndarray:
    if not np.isfinite(vectors).all():
        raise UserError("The model's states are not finite, so its training diverged. Use an earlier model.")
    return vectors
