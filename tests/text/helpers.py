"""A small vocabulary of each SentencePiece type, and made-up languages to change it for."""

import io
import random
from functools import cache

from sentencepiece import SentencePieceTrainer

from mlpt.text.vocabulary import MASK, Vocabulary

KINDS = "unigram", "bpe"
LATIN, ACCENTED, GREEK = ("klmnprst", "aeiou"), ("čklřsšvz", "áeěiy"), ("βγδκλμπτ", "αεηιο")


def made_up(letters: tuple[str, str], count: int, seed: int = 0) -> list[str]:
    """Sentences over the same 200 words for each alphabet, a few of them frequent."""
    draw = random.Random(0)
    words = ["".join(draw.choice(part) for part in letters * draw.randint(1, 4)) for _ in range(200)]
    draw, weights = random.Random(seed), [1 / rank for rank in range(1, 201)]
    return [" ".join(draw.choices(words, weights, k=draw.randint(3, 12))) + "." for _ in range(count)]


@cache
def learned(kind: str, with_greek: bool = False, byte_fallback: bool = True) -> Vocabulary:
    proto = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(made_up(LATIN, 500) + made_up(GREEK, 500 * with_greek)),
        model_writer=proto,
        model_type=kind,
        vocab_size=256 * byte_fallback + (400 if with_greek else 200),
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=byte_fallback,
        normalization_rule_name="identity",
        control_symbols=[MASK],
        num_threads=1,
        minloglevel=2,
    )
    return Vocabulary(proto.getvalue(), ["en", "el"] if with_greek else ["en"])


def cut(vocabulary: Vocabulary, texts: list[str]) -> list[list[str]]:
    return [[vocabulary.pieces[index] for index in ids] for ids in vocabulary.encode(texts)]
