"""The shared vocabulary: SentencePiece's pieces, then one tag for each language."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from mlpt.support.errors import UserError
from mlpt.text.languages import canonical, tag_among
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
        if not (proto := path.read_bytes()):  # SentencePiece would take it for a model that is yet to be loaded
            raise UserError(f"{path} is empty. Restore it from a copy.")
        try:
            return cls(proto, languages)
        except RuntimeError:
            raise UserError(f"{path} is not a SentencePiece model. Restore it from a copy.") from None

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(self.proto)

    def __len__(self) -> int:
        return self.piece_count + len(self.languages)

    def with_languages(self, languages: Sequence[str]) -> "Vocabulary":
        """This vocabulary with a tag for each new language. Existing ids stay as they are."""
        tags = list(self.languages)
        for language in languages:
            if not _is_spelled_among(language, tags):
                tags.append(language)
        return Vocabulary(self.proto, tags)

    def knows(self, language: str) -> bool:
        """Whether this very language has a tag, in any spelling."""
        return _is_spelled_among(language, self.languages)

    def is_extension_of(self, parent: "Vocabulary") -> bool:
        """Whether each of the parent's pieces has the same id here, so that its stored tokens can be read."""
        return self.pieces[: parent.piece_count] == parent.pieces

    def language_index(self, code: str) -> int:
        language = tag_among(code, self.languages)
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

    @cached_property
    def starts_word(self) -> np.ndarray:
        """For each piece, whether it follows a space."""
        return np.array([piece.startswith(WORD_START) for piece in self.pieces])

    @cached_property
    def is_byte(self) -> np.ndarray:
        """For each piece, whether it is one byte of a character that has no piece."""
        return np.array([self.processor.is_byte(index) for index in range(self.piece_count)])

    def split(self, ids: list[int], limit: int) -> list[list[int]]:
        """Parts of at most `limit` ids, which end at a sentence's end where one is near, else at a word's."""
        if len(ids) <= limit:
            return [ids]
        quality = self._cut_quality(np.asarray(ids))
        parts, start = [], 0
        while len(ids) - start > limit:
            end = start + limit - int(quality[start + limit // 2 : start + limit][::-1].argmax())
            parts.append(ids[start:end])
            start = end
        return [*parts, ids[start:]]

    def _cut_quality(self, ids: np.ndarray) -> np.ndarray:
        """How good a cut after each id but the last is."""
        full_stop, stop_before_space, continues_character = self._piece_edges
        before, after = ids[:-1], ids[1:]
        starts_word = self.starts_word[after]
        ends_sentence = full_stop[before] | (starts_word & stop_before_space[before])
        return (1 + starts_word + 2 * ends_sentence) * ~continues_character[after]

    @cached_property
    def _piece_edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lasts = [piece[-1] for piece in self.pieces]
        continues = np.isin(self.pieces, [f"<0x{byte:02X}>" for byte in range(0x80, 0xC0)]) & self.is_byte
        return np.isin(lasts, list("。！？")), np.isin(lasts, list(".!?।؟።။។")), continues


def _is_spelled_among(language: str, tags: Sequence[str]) -> bool:
    return language in tags or canonical(language) in map(canonical, tags)
