"""Vectors for sentences and for words. A text too long for the model goes in windows, and none of it is dropped."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from mlpt.inference.encoder import Encoder
from mlpt.model.sequences import Sequences
from mlpt.support.errors import UserError
from mlpt.text.windows import Window, is_own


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
    windows = encoder.windows(sequences)
    return text_means(encoder, windows, window_means(encoder, windows, layers))


def window_means(encoder: Encoder, windows: Sequence[Window], layers: Sequence[int | None]) -> np.ndarray:
    """[layers, windows, width]: the mean state of each window's own pieces and its marks."""
    wanted, frame = [encoder.check_layer(layer) for layer in layers], encoder.source_frame
    means = np.empty((len(wanted), len(windows), encoder.width), np.float32)
    for chosen, batch in encoder.batches([window.ids for window in windows]):
        counted = is_own([windows[index] for index in chosen], frame, marks=True)
        own = Sequences(batch.ids[counted], np.add.reduceat(counted, batch.starts), batch.device)
        for found, states_TD in zip(means, encoder.states(batch, wanted), strict=True):
            found[chosen] = own.mean(states_TD if counted.all() else states_TD[np.flatnonzero(counted)]).cpu().numpy()
    return finite(means)


def text_means(encoder: Encoder, windows: Sequence[Window], means: np.ndarray) -> np.ndarray:
    """[..., texts, width] from the means of all their windows."""
    texts = np.array([window.text for window in windows], np.int64)
    if len(firsts := np.flatnonzero(np.diff(texts, prepend=-1))) == len(windows):
        return means
    counts = np.array([len(window.own) + encoder.source_frame.count for window in windows])
    shares = (counts / np.bincount(texts, counts)[texts]).astype(np.float32)
    return np.add.reduceat(means * shares[:, None], firsts, -2)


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
        states_TD = encoder.states(batch, [layer])[0].float().cpu().numpy()
        own_TD = states_TD[is_own([windows[index] for index in chosen], encoder.source_frame)]
        np.add.at(sums, np.concatenate([words_of_window[index] for index in chosen]), own_TD)
    sums /= counts[:, None]
    return np.split(finite(sums), np.cumsum([len(words) for words in sentences], dtype=np.int64))[:-1]


def finite[Values: (np.ndarray, Tensor)](values: Values) -> Values:
    if not (abs(values) < np.inf).all():
        raise UserError("The model's states are not finite, so its training diverged. Use an earlier model.")
    return values
