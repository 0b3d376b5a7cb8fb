"""What an encoder expects in place of <mask>."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from mlpt.inference.encoder import Encoder
from mlpt.support.errors import UserError
from mlpt.text.windows import is_own

_MASK = re.compile(r"<mask>|\[MASK\]")


@dataclass(frozen=True)
class Suggestion:
    text: str
    piece: str  # as the vocabulary spells it, which shows whether it starts a word
    probability: float


def check_has_mask(text: str) -> None:
    if not _MASK.search(text):
        raise UserError(f"{text[:60]!r} has no <mask>. Write <mask> in place of a word.")


def fill_masks(encoder: Encoder, texts: Sequence[str], top: int = 5) -> list[list[list[Suggestion]]]:
    """For each mask in each text, the likeliest pieces. A mask stands for one piece, and all are predicted at once."""
    if not encoder.fills_masks:
        raise UserError("This model has no head for masked words. Use a masked language model, saved with its head.")
    if top < 1:
        raise UserError(f"Ask for at least one suggestion, not {top}.")
    for text in texts:
        check_has_mask(text)
    pieces = [encoder.tokenize_around_masks(_MASK.split(text)) for text in texts]
    windows = [window for window in encoder.windows(pieces) if encoder.mask in window.own]
    by_window, spelled = dict[int, list[list[Suggestion]]](), cache(encoder.piece)
    for chosen, batch in encoder.batches([window.ids for window in windows]):
        is_asked = (batch.ids == encoder.mask) & is_own([windows[index] for index in chosen], encoder.source_frame)
        rows = iter(encoder.logits(batch, np.flatnonzero(is_asked)))
        for index in chosen:
            masks = range(windows[index].own.count(encoder.mask))
            by_window[index] = [_likeliest(next(rows).softmax(0), encoder.text_ids, spelled, top) for _ in masks]
    found: list[list[list[Suggestion]]] = [[] for _ in texts]
    for index, window in enumerate(windows):
        found[window.text] += by_window[index]
    return found


def _likeliest(
    probabilities_V: Tensor, ids: np.ndarray, spelled: Callable[[int], tuple[str, str]], top: int
) -> list[Suggestion]:
    """Among `ids`, and neither a bare space nor one byte of a character."""
    own, count = torch.from_numpy(probabilities_V.cpu().numpy()[ids]), top
    while True:
        best = own.topk(count := min(2 * count, len(ids)))
        ranked = zip(map(spelled, ids[best.indices.numpy()].tolist()), best.values.tolist(), strict=True)
        found = [Suggestion(text, piece, value) for (piece, text), value in ranked if text.strip("\ufffd")]
        if len(found) >= top or count == len(ids):
            return found[:top]
