"""The shared vocabulary: SentencePiece's pieces, then one tag for each language."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from mlpt.errors import UserError
from mlpt.text.languages import canonical
from mlpt.text.normalize import normalize

FILE = "sentencepiece.model"
MASK = "<mask>"
WORD_START = "▁"
# SentencePiece would read a literal "▁" as a space. Normalised text has no line feed, so that byte stands in for it.
_LITERAL_WORD_START = "\n"


class Vocabulary:
    def __init__(self, proto: bytes, languages: Sequence[str]) -> None:
        self.proto = proto
        self.languages = tuple(languages)
        self.processor = SentencePieceProcessor(model_proto=proto)
        self.piece_count: int = self.processor.get_piece_size()
        self.bos: int = self.processor.bos_id()
        self.eos: int = self.processor.eos_id()
        self.mask: int = self.processor.piece_to_id(MASK)

    @classmethod
    def load(cls, folder: Path, languages: Sequence[str]) -> "Vocabulary":
        path = folder / FILE
        try:
            return cls(path.read_bytes(), languages)
        except RuntimeError:
            raise UserError(f"{path} is not a SentencePiece model. Restore it from a copy.") from None

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(self.proto)

    def __len__(self) -> int:
        return self.piece_count + len(self.languages)

    def with_languages(self, languages: Sequence[str]) -> "Vocabulary":
        """This vocabulary with a tag for each new language. Existing ids stay as they are."""
        return Vocabulary(self.proto, list(dict.fromkeys([*self.languages, *languages])))

    def language_index(self, code: str) -> int:
        language = canonical(code)
        if language not in self.languages:
            raise UserError(f"The model does not know '{code}'. It knows: {' '.join(sorted(self.languages))}.")
        return self.languages.index(language)

    def tag(self, code: str) -> int:
        """The id that asks the decoder for this language."""
        return self.piece_count + self.language_index(code)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self.encode_normalized([normalize(text) for text in texts])

    def encode_normalized(self, texts: Sequence[str], threads: int = 1) -> list[list[int]]:
        escaped = [text.replace(WORD_START, _LITERAL_WORD_START) for text in texts]
        return self.processor.encode(escaped, num_threads=threads)

    def decode(self, ids: Sequence[int]) -> str:
        """The text of the pieces, always on one line."""
        return normalize(self.processor.decode(list(ids)).replace(_LITERAL_WORD_START, WORD_START))

    @cached_property
    def pieces(self) -> list[str]:
        return self.processor.id_to_piece(list(range(self.piece_count)))

    @cached_property
    def text_ids(self) -> np.ndarray:
        """The ids that text can be made of: no control symbol and no language tag."""
        special = self.processor.is_control, self.processor.is_unknown
        return np.array([index for index in range(self.piece_count) if not any(test(index) for test in special)])

    def split(self, ids: list[int], limit: int) -> list[list[int]]:
        """Parts of at most `limit` ids, which end at a sentence's end where one is near, else at a word's."""
        parts, start = [], 0
        while len(ids) - start > limit:
            cuts = range(start + limit, start + limit // 2, -1)
            end = max(cuts, key=lambda cut: self._cut_quality(ids[cut - 1], ids[cut]))
            parts.append(ids[start:end])
            start = end
        return [*parts, ids[start:]]

    def _cut_quality(self, left: int, right: int) -> int:
        before, after = self.pieces[left], self.pieces[right]
        if self.processor.is_byte(right) and 0x80 <= int(after[1:-1], 16) < 0xC0:
            return 0  # inside a UTF-8 character
        starts_word = after.startswith(WORD_START)
        ends_sentence = before[-1] in "。！？" or (starts_word and before[-1] in ".!?।؟።။។")
        return 1 + starts_word + 2 * ends_sentence
