"""mlpt's own tokeniser, a SentencePiece model. This kind alone can be trained."""

__lazy_modules__ = ["mlpt.text.vocabulary.protos"]

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np
from sentencepiece import SentencePieceProcessor

from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize
from mlpt.text.tokenizer import WORD_START, Merge, Tokenizer
from mlpt.text.vocabulary.protos import cuts_each_word_alone, extended, reduced, spellings

FILE = "sentencepiece.model"
MASK = "<mask>"
# SentencePiece would read a literal "▁" as a space. Normalised text has no line feed, so that byte stands in for it.
_LITERAL_WORD_START = "\n"


class Vocabulary(Tokenizer):
    KIND = "sentencepiece"

    def __init__(self, proto: bytes, languages: Sequence[str] = ()) -> None:
        self.proto, self.languages = proto, tuple(languages)
        self.processor = processor = SentencePieceProcessor(model_proto=proto)
        self.bos, self.unknown, self.mask = processor.bos_id(), processor.unk_id(), processor.piece_to_id(MASK)
        self.piece_count = processor.get_piece_size()

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / FILE
        if not (proto := path.read_bytes()):  # SentencePiece would take it for a model that is yet to be loaded
            raise UserError(f"{path} is empty. Restore it from a copy.")
        try:
            return cls(proto)
        except RuntimeError:
            raise UserError(f"{path} is not a SentencePiece model. Restore it from a copy.") from None

    def piece_files(self) -> dict[str, bytes]:
        return {FILE: self.proto}

    def id_of(self, mark: str) -> int:
        """A model that `--vocab` names may spell its first and last marks otherwise."""
        own = {"<s>": self.bos, "</s>": self.processor.eos_id()}.get(mark, -1)
        return own if own >= 0 else super().id_of(mark)

    def encode_normalized(self, texts: Sequence[str], as_target: bool = False) -> list[list[int]]:
        escaped = [text.replace(WORD_START, _LITERAL_WORD_START) for text in texts]
        return self.processor.encode(escaped, num_threads=1)

    def decode(self, ids: Sequence[int]) -> str:
        return normalize(self.processor.decode(list(ids)).replace(_LITERAL_WORD_START, WORD_START))

    @cached_property
    def cuts_each_word_alone(self) -> bool:
        return cuts_each_word_alone(self.proto)

    def missing_pieces(self, texts: Sequence[str]) -> Counter[str]:
        uses = Counter("".join(map(self.processor.normalize, texts)))  # that of XLM-R has rules of its own
        return Counter({character: uses[character] for character in uses.keys() - {*self.pieces, "\0"}})

    def with_pieces(self, missing: Sequence[str], merges: Sequence[Merge] = ()) -> Self:
        return self._with_proto(extended(self.proto, missing, merges)) if missing or merges else self

    def with_only(self, wanted: np.ndarray) -> Self:
        return self._with_proto(reduced(self.proto, {*compress(self.pieces, wanted), *self.framing.marks}))

    def spell(self, pieces: Sequence[str]) -> list[list[int]]:
        return spellings(self.proto, pieces)

    def _with_proto(self, proto: bytes) -> Self:
        return self if proto == self.proto else type(self)(proto, self.languages).with_framing(self.framing)

    @cached_property
    def pieces(self) -> list[str]:
        return self.processor.id_to_piece(list(range(self.piece_count)))

    @cached_property
    def text_ids(self) -> np.ndarray:
        special = self.processor.is_control, self.processor.is_unknown
        return np.array([index for index in range(self.piece_count) if not any(test(index) for test in special)])

    @cached_property
    def starts_word(self) -> np.ndarray:
        return np.array([piece.startswith(WORD_START) for piece in self.pieces])

    @cached_property
    def is_byte(self) -> np.ndarray:
        return np.array([self.processor.is_byte(index) for index in range(self.piece_count)])


def as_vocabulary(tokenizer: Tokenizer, purpose: str) -> Vocabulary:
    if not isinstance(tokenizer, Vocabulary):
        raise UserError(f"Only a SentencePiece vocabulary can be {purpose}. This one's kind is '{tokenizer.KIND}'.")
    return tokenizer
