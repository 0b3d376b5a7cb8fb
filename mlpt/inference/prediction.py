"""Labels text with the head that `finetune --task` trained, in any language that the encoder reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from mlpt.data.labelled.encoding import Example, Pieces, encoded
from mlpt.data.labelled.examples import Labelled, Tagged
from mlpt.data.labelled.tags import are_entity_tags, entities, well_formed
from mlpt.inference.embedding import finite
from mlpt.inference.encoder import ModelEncoder
from mlpt.model.config import ModelConfig
from mlpt.model.sequences import positions_in
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.text.framing import Frame
from mlpt.text.windows import Window, is_own
from mlpt.text.words import word_spans


@dataclass(frozen=True)
class Prediction:
    text: str  # a sentence, a pair with a tab between, a word or an entity
    label: str
    probability: float
    start: int  # in the characters of the text that was given, as a slice counts them
    end: int


def predict(
    model: Model,
    texts: Sequence[str],
    split_at_spaces: bool = False,
    language: str | None = None,
    entities: bool = False,
) -> list[list[Prediction]]:
    """For each text, one prediction; or from a tagger, one for each word or for each entity. A blank gets none.

    A head for sentence pairs takes them with a tab between.
    """
    config = model.transformer.config
    if not config.labels:
        raise UserError("This model has no head to predict with. Train one with `mlpt finetune --task`.")
    if entities and not tags_entities(config):
        raise UserError(f"This model finds no entities. Its labels are: {' '.join(config.labels[:20])}.")
    if isinstance(texts, str):
        raise TypeError("texts must be a list of strings, not one string")
    examples: list[Example]
    if config.label_unit == "words":
        spans = [word_spans(text, split_at_spaces) for text in texts]
        examples = [Tagged(tuple(text[a:b] for a, b in own), ()) for text, own in zip(texts, spans, strict=True) if own]
    else:
        spans = [[(0, len(text))] if text.strip() else [] for text in texts]
        sides = (_pair(text) if config.label_unit == "pairs" else (text,) for text in texts if text.strip())
        examples = [Labelled(own, "") for own in sides]
    pieces = encoded(examples, model.vocabulary)
    logits_AC = finite(label_logits(model, pieces, language))
    labels = (label for own in best_labels(logits_AC, pieces, config) for label in own)
    answers = zip(labels, logits_AC.softmax(1).amax(1).tolist(), strict=True)
    found = [
        [Prediction(text[start:end], *next(answers), start, end) for start, end in own]
        for text, own in zip(texts, spans, strict=True)
    ]
    return list(map(_entities, texts, found)) if entities else found


def labels_of(model: Model, examples: Sequence[Example], language: str | None = None) -> list[list[str]]:
    """What `predict` answers for each example: its one label, or the tags of its own words."""
    pieces = encoded(examples, model.vocabulary)
    return best_labels(finite(label_logits(model, pieces, language)), pieces, model.transformer.config)


def tags_entities(config: ModelConfig) -> bool:
    return config.label_unit == "words" and are_entity_tags(config.labels)


def best_labels(logits_AC: Tensor, texts: Sequence[Pieces], config: ModelConfig) -> list[list[str]]:
    """Tags are mended and not searched for, so that their entities are those that a `transformers` pipeline finds."""
    names = (config.labels[index] for index in logits_AC.argmax(1).tolist())
    labels = [list(islice(names, len(text.lengths))) for text in texts]
    return [well_formed(tags, config.labels) for tags in labels] if tags_entities(config) else labels


@torch.no_grad()
def label_logits(model: Model, texts: Sequence[Pieces], language: str | None = None) -> Tensor:
    """On the host, with a row for each text, or for each word if the head tags words."""
    config, head = model.transformer.config, model.transformer.label_head
    encoder = ModelEncoder(model).reading(language)
    assert head is not None
    windows, tags_words = encoder.windows([text.ids for text in texts]), config.label_unit == "words"
    lengths = np.array([length for text in texts for length in text.lengths], np.int64)
    reads = [read_by_head([window], encoder.source_frame, config) for window in windows]
    counts = np.array([read.sum() for read in reads], np.int64)
    # For each state that is read, the answer that it belongs to, and its share in that answer.
    if tags_words:
        answers = np.repeat(np.arange(len(lengths)), lengths)
        shares = positions_in(lengths) == 0 if config.label_pooling == "first" else 1 / lengths[answers]
    else:
        answers = np.repeat(np.array([window.text for window in windows], np.int64), counts)
        shares = 1 / np.bincount(answers)[answers]
    places = np.split(np.arange(len(answers)), counts.cumsum())

    sums = torch.zeros(len(lengths), len(config.labels) if tags_words else config.width)
    for chosen, batch in encoder.batches([window.ids for window in windows]):
        read, own = (np.concatenate([parts[index] for index in chosen]) for parts in (reads, places))
        states_ND = encoder.states(batch)[-1][np.flatnonzero(read)]
        rows = (head(states_ND) if tags_words else states_ND).float().cpu()
        sums.index_add_(0, torch.from_numpy(answers[own]), rows * torch.from_numpy(shares[own, None]).float())
    return sums if tags_words else head(sums.to(head.weight)).float().cpu()


def read_by_head(windows: Sequence[Window], frame: Frame, config: ModelConfig) -> np.ndarray:
    """For each token of these framed windows, whether it is a piece to tag, or counts in the mean state of its text."""
    if config.label_unit != "words" and config.label_pooling == "first":
        return positions_in(np.array([len(window.ids) + frame.count for window in windows])) == 0
    return is_own(windows, frame, marks=config.label_unit != "words")


def _entities(text: str, words: list[Prediction]) -> list[Prediction]:
    """An entity is as likely as its least likely word."""
    found = []
    for kind, first, last in sorted(entities([word.label for word in words]), key=lambda entity: entity[1]):
        start, end, least = words[first].start, words[last - 1].end, min(word.probability for word in words[first:last])
        found.append(Prediction(text[start:end], kind, least, start, end))
    return found


def _pair(text: str) -> tuple[str, ...]:
    if len(sides := text.split("\t")) != 2:
        raise UserError(f"This head labels pairs of sentences with one tab between. Found: {text[:60]!r}.")
    return tuple(sides)
