"""Edits the list of pieces in a SentencePiece model, unigram or BPE. Its rules for text stay as they are."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from mlpt.text.tokenizer import Tokenizer
from mlpt.text.vocabulary import WORD_START, Vocabulary

Piece = ModelProto.SentencePiece
_BATCH_SENTENCES = 10_000


def parse(vocabulary: Vocabulary) -> ModelProto:
    return ModelProto.FromString(vocabulary.proto)


def build(model: ModelProto, languages: Iterable[str] = ()) -> Vocabulary:
    model.trainer_spec.vocab_size = len(model.pieces)
    return Vocabulary(model.SerializeToString(), list(languages))


def is_bpe(model: ModelProto) -> bool:
    return bool(model.trainer_spec.model_type == TrainerSpec.BPE)


def with_pieces(vocabulary: Vocabulary, scores: Mapping[str, float]) -> Vocabulary:
    """The vocabulary with these pieces after its own."""
    if not scores:
        return vocabulary
    model = parse(vocabulary)
    model.pieces.extend(Piece(piece=text, score=score) for text, score in scores.items())
    return build(model, vocabulary.languages).with_framing(vocabulary.framing)


def with_only(vocabulary: Vocabulary, wanted: np.ndarray) -> Vocabulary:
    """Keep the pieces marked in `wanted`, the bytes, symbols and marks. A text of kept pieces is cut as before."""
    model = parse(vocabulary)
    kept = {piece.piece for piece, want in zip(model.pieces, wanted, strict=True) if want or piece.type != Piece.NORMAL}
    kept |= vocabulary.framing.marks
    if is_bpe(model):
        scores = {piece.piece: piece.score for piece in model.pieces if piece.type == Piece.NORMAL}
        kept |= {step for text in kept & scores.keys() for step in _merge_steps(text, scores)}
    pieces = [piece for piece in model.pieces if piece.piece in kept]
    if len(pieces) == vocabulary.piece_count:
        return vocabulary
    smaller = ModelProto(pieces=pieces, trainer_spec=model.trainer_spec, normalizer_spec=model.normalizer_spec)
    if model.HasField("denormalizer_spec"):
        smaller.denormalizer_spec.CopyFrom(model.denormalizer_spec)
    ids = {piece.piece: index for index, piece in enumerate(pieces)}
    for symbol in ("unk", "bos", "eos", "pad"):
        setattr(smaller.trainer_spec, f"{symbol}_id", ids.get(getattr(model.trainer_spec, f"{symbol}_piece"), -1))
    return build(smaller, vocabulary.languages).with_framing(vocabulary.framing)


def _merge_steps(text: str, scores: Mapping[str, float]) -> list[str]:
    """The characters and shorter pieces through which BPE reaches a piece."""
    symbols, steps = list(text), list(text)
    while merges := [(-scores[a + b], at) for at, (a, b) in enumerate(pairwise(symbols)) if a + b in scores]:
        at = min(merges)[1]
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
        steps.append(symbols[at])
    return steps


def count_pieces(vocabulary: Tokenizer, sentences: list[str]) -> np.ndarray:
    """How often normalised text uses each piece."""
    counts = np.zeros(vocabulary.piece_count, np.int64)
    for start in range(0, len(sentences), _BATCH_SENTENCES):
        encoded = vocabulary.encode_normalized(sentences[start : start + _BATCH_SENTENCES])
        counts += np.bincount(np.array([index for ids in encoded for index in ids], np.int64), minlength=len(counts))
    return counts


def spell(vocabulary: Vocabulary, pieces: list[str]) -> list[list[int]]:
    """The ids that write each piece of another vocabulary. Characters that this one cannot write are left out."""
    model = parse(vocabulary)
    model.normalizer_spec.add_dummy_prefix = model.normalizer_spec.remove_extra_whitespaces = False
    processor = SentencePieceProcessor(model_proto=model.SerializeToString())
    encoded = processor.encode([piece.replace(WORD_START, " ") for piece in pieces], num_threads=1)
    return [[index for index in ids if index != processor.unk_id()] for ids in encoded]
