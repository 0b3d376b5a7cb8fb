"""Edits the list of pieces in a SentencePiece model, unigram or BPE. Its rules for text stay as they are."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from math import log

from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from mlpt.text.tokenizer import WORD_START, Merge

Piece = ModelProto.SentencePiece
_UNIGRAM_BONUS = 0.05


def serialized(model: ModelProto) -> bytes:
    model.trainer_spec.vocab_size = len(model.pieces)
    return bytes(model.SerializeToString())


def is_bpe(model: ModelProto) -> bool:
    return bool(model.trainer_spec.model_type == TrainerSpec.BPE)


def cuts_each_word_alone(proto: bytes) -> bool:
    """A unigram model does not: the sum of the earlier words' scores can tip a close choice."""
    model = ModelProto.FromString(proto)
    rules, trained = model.normalizer_spec, model.trainer_spec
    is_plain = not rules.precompiled_charsmap and rules.add_dummy_prefix and rules.escape_whitespaces
    return bool(
        is_bpe(model)
        and is_plain
        and trained.byte_fallback
        and not trained.treat_whitespace_as_suffix
        and not any(WORD_START in piece.piece[1:] for piece in model.pieces)
    )


def extended(proto: bytes, characters: Sequence[str], merges: Sequence[Merge]) -> bytes:
    """With those of the pieces that it lacks, after its own."""
    model = ModelProto.FromString(proto)
    scores = {piece.piece: piece.score for piece in model.pieces}
    added = new_scores(scores, characters, merges, is_bpe(model))
    model.pieces.extend(Piece(piece=text, score=score) for text, score in added.items())
    return serialized(model)


def new_scores(
    old: Mapping[str, float], characters: Sequence[str], merges: Sequence[Merge], ranked: bool = False
) -> dict[str, float]:
    """Scores under which a new piece wins only over the pieces that it joins. BPE's are `ranked`."""
    lowest = min(old.values())
    scores = {**old, **{character: lowest for character in characters if character not in old}}
    for rank, (left, right, uses) in enumerate(merges, 1):
        if left in scores and right in scores:
            joined = scores[left] + scores[right] + _UNIGRAM_BONUS * log(uses)
            scores.setdefault(left + right, lowest - rank if ranked else joined)
    return {piece: score for piece, score in scores.items() if piece not in old}


def reduced(proto: bytes, wanted: Collection[str]) -> bytes:
    """With only these pieces, the bytes and symbols, and the steps by which BPE reaches them."""
    model = ModelProto.FromString(proto)
    kept = {piece.piece for piece in model.pieces if piece.piece in wanted or piece.type != Piece.NORMAL}
    if is_bpe(model):
        ranks = {piece.piece: -piece.score for piece in model.pieces if piece.type == Piece.NORMAL}
        kept |= {step for text in kept & ranks.keys() for step in merge_steps(text, lambda a, b: ranks.get(a + b))}
    pieces = [piece for piece in model.pieces if piece.piece in kept]
    if len(pieces) == len(model.pieces):
        return proto
    smaller = ModelProto(pieces=pieces, trainer_spec=model.trainer_spec, normalizer_spec=model.normalizer_spec)
    if model.HasField("denormalizer_spec"):
        smaller.denormalizer_spec.CopyFrom(model.denormalizer_spec)
    ids = {piece.piece: index for index, piece in enumerate(pieces)}
    for symbol in ("unk", "bos", "eos", "pad"):
        setattr(smaller.trainer_spec, f"{symbol}_id", ids.get(getattr(model.trainer_spec, f"{symbol}_piece"), -1))
    return serialized(smaller)


def merge_steps(text: str, rank_of: Callable[[str, str], float | None]) -> list[str]:
    """The characters and shorter pieces through which BPE reaches a piece."""
    symbols, steps = list(text), list(text)
    while merges := [(rank, at) for at, pair in enumerate(pairwise(symbols)) if (rank := rank_of(*pair)) is not None]:
        at = min(merges)[1]
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
        steps.append(symbols[at])
    return steps


def spellings(proto: bytes, pieces: Sequence[str]) -> list[list[int]]:
    """The ids that write each of these parts of words, but for <unk>."""
    model = ModelProto.FromString(proto)
    model.normalizer_spec.add_dummy_prefix = model.normalizer_spec.remove_extra_whitespaces = False
    processor = SentencePieceProcessor(model_proto=model.SerializeToString())
    encoded = processor.encode([piece.replace(WORD_START, " ") for piece in pieces], num_threads=1)
    return [[index for index in ids if index != processor.unk_id()] for ids in encoded]
