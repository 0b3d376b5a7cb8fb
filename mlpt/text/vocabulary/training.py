"""Learns the shared vocabulary from a sample of each language."""

import io
import os
from collections import Counter
from collections.abc import Sequence

from sentencepiece import SentencePieceTrainer

from mlpt.support.errors import UserError
from mlpt.text.vocabulary import MASK, WORD_START, Vocabulary

_RESERVED_PIECES = 256 + 5  # bytes and control symbols
_FEWEST_LEARNED_PIECES = 16
MOST_FOR_ONE_LANGUAGE = 32_000


def default_size(characters: int, language_count: int, most_for_one: int = MOST_FOR_ONE_LANGUAGE) -> int:
    """4,000 for 4 million characters in two languages; for web-sized text, 32,000 in one to 250,000 in a hundred."""
    size = min(1.7 * characters**0.5 * language_count**0.25, most_for_one * language_count**0.45, 250_000)
    return 1000 * max(1 + language_count // 200, round(size / 1000))


def learn_vocabulary(sentences: Sequence[str], languages: Sequence[str], size: int) -> Vocabulary:
    """A lossless BPE vocabulary of `size` ids, language tags included, or fewer if the text cannot fill it."""
    learned = size - len(languages) - _RESERVED_PIECES
    if learned < _FEWEST_LEARNED_PIECES:
        raise UserError(
            f"--vocab-size {size} leaves no room beside the 256 bytes, the control symbols and the language tags. "
            f"Use at least {size - learned + _FEWEST_LEARNED_PIECES}."
        )
    proto = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(_without_rare_characters(sentences, alphabet_size=learned * 2 // 3)),
        model_writer=proto,
        vocab_size=size - len(languages),
        model_type="bpe",
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=True,
        normalization_rule_name="identity",
        bos_id=0,
        pad_id=1,
        eos_id=2,
        unk_id=3,
        control_symbols=[MASK],
        max_sentence_length=1 << 16,
        num_threads=len(os.sched_getaffinity(0)),
        minloglevel=2,
    )
    return Vocabulary(proto.getvalue(), languages)


def _without_rare_characters(sentences: Sequence[str], alphabet_size: int) -> list[str]:
    """Leave rare characters to byte fallback, so that no alphabet can outgrow the vocabulary."""
    counts = Counter("".join(sentences))
    reserved = {WORD_START, "▅", "\0"}  # SentencePiece's own marks
    alphabet = {character for character, _ in counts.most_common(alphabet_size)} - reserved
    blanks = {ord(character): " " for character in counts.keys() - alphabet}
    # The trainer needs one sentence, even if no character is left.
    return [sentence.translate(blanks) for sentence in sentences] + ["."]
