"""What training and inference need of a tokeniser: its pieces, a tag for each language, and its framing."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple, NoReturn, Self

import numpy as np

from mlpt.support.errors import UserError
from mlpt.support.storage import Description, whole
from mlpt.text.framing import SOURCE_TAG, TAG_PLACES, Frame, Framing
from mlpt.text.languages import is_variety, listing, plain, tag_among
from mlpt.text.normalize import normalize

WORD_START = "▁"


class TokenizerDescription(Description):
    """It lies beside the pieces, in data, models and exports alike. A folder without it has these defaults."""

    FILE = "tokens.json"
    format: str = "mlpt tokeniser"
    version: int = 1
    kind: str = "sentencepiece"
    framing: Framing = Framing()

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls.read(folder) if (folder / cls.FILE).exists() else cls()


class Merge(NamedTuple):
    """A new piece, which joins two neighbours."""

    left: str
    right: str
    uses: int


class Tokenizer(ABC):
    """A subclass needs an entry in `TOKENIZERS`. Copies share its caches, so none may depend on the languages."""

    KIND: ClassVar[str]
    IS_IMPORTED: ClassVar[bool] = False  # it takes text as written, and must go on cutting it as its original does
    has_sides = False  # it cuts a target otherwise than a source
    reads_any_language = False  # its makers did not say which languages the model reads
    unknown: int
    mask: int
    languages: tuple[str, ...] = ()
    framing = Framing()

    @classmethod
    @abstractmethod
    def read(cls, folder: Path) -> Self:
        """The opposite of `piece_files`."""

    @abstractmethod
    def piece_files(self) -> dict[str, bytes]:
        """The names and contents of the files that say how it cuts text."""

    @abstractmethod
    def encode_normalized(self, texts: Sequence[str], as_target: bool = False) -> list[list[int]]:
        """The pieces of each text, with no marks. What looks like a mark in the text is text."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str:
        """The text of the pieces, always on one line."""

    @property
    @abstractmethod
    def pieces(self) -> list[str]:
        """Each id's spelling, but for the tags that follow them. Cache it, and the two arrays below."""

    @property
    @abstractmethod
    def text_ids(self) -> np.ndarray:
        """The ids that text can be made of: no control symbol."""

    @property
    @abstractmethod
    def starts_word(self) -> np.ndarray:
        """For each piece, whether it follows a space."""

    @cached_property
    def is_byte(self) -> np.ndarray:
        """For each piece, whether it is one byte of a character that has no piece."""
        return np.zeros(self.piece_count, bool)

    @property
    def is_lossless(self) -> bool:
        """Whether it can spell a character that has no piece."""
        return bool(self.is_byte.any())

    @cached_property
    def cuts_each_word_alone(self) -> bool:
        """Whether the pieces of any normalised text are exactly those of its words, one after another."""
        return False

    def missing_pieces(self, texts: Sequence[str]) -> Counter[str]:
        """The characters of the texts that have no piece, and how often each occurs."""
        return Counter()

    def with_pieces(self, missing: Sequence[str], merges: Sequence[Merge] = ()) -> Self:
        """With these pieces after its own. A merge wins only over the pieces that it joins."""
        self._refuse("grown")

    def with_only(self, wanted: np.ndarray) -> Self:
        """Keep the pieces marked in `wanted`, the bytes, symbols and marks. A text of kept pieces is cut as before."""
        self._refuse("trimmed")

    def spell(self, pieces: Sequence[str]) -> list[list[int]]:
        """The ids that write each piece of another vocabulary. Characters that this one cannot write are left out."""
        self._refuse("grown")

    def _refuse(self, change: str) -> NoReturn:
        raise UserError(f"A vocabulary of the kind '{self.KIND}' cannot be {change}.")

    @cached_property
    def piece_count(self) -> int:
        return len(self.pieces)

    @property
    def tag_ids(self) -> np.ndarray:
        """For each of `languages`. A subclass may take some from among its pieces; the others follow those."""
        return self.piece_count + np.arange(len(self.languages))

    @property
    def appended_languages(self) -> list[str]:
        """Those whose tags follow the pieces."""
        return [code for code in self.languages if self.tag(code) >= self.piece_count]

    @property
    def names(self) -> list[str]:
        """Each id's spelling, tags included."""
        return [*self.pieces, *(f"<2{code}>" for code in self.appended_languages)]

    def tag_origin(self, language: str) -> list[int]:
        """The ids whose mean suits the tag of a language that it lacks. Empty if it has no better idea than any tag."""
        return []

    def __len__(self) -> int:
        return int(self.tag_ids.max(initial=self.piece_count - 1)) + 1

    def files(self) -> dict[str, bytes]:
        own = TokenizerDescription(kind=self.KIND, framing=self.framing)
        described = {} if own == TokenizerDescription() else {own.FILE: f"{own.model_dump_json(indent=1)}\n".encode()}
        return self.piece_files() | described

    def content(self) -> bytes:
        """All that `save` writes, for hashing."""
        return b"".join(self.files().values())

    def save(self, folder: Path) -> None:
        for name, content in self.files().items():
            with whole(folder / name) as draft:
                draft.write_bytes(content)

    def with_framing(self, framing: Framing) -> Self:
        other = copy(self)
        other.framing = framing
        return other

    def succeeding(self, parent: "Tokenizer") -> Self:
        """This tokeniser for the model that has had `parent`, whose framing it keeps."""
        return self.with_framing(parent.framing)

    def with_tags(self, languages: Iterable[str]) -> Self:
        """The same pieces and framing, with tags for these languages only."""
        other = copy(self)
        other.languages = tuple(languages)
        return other

    def with_languages(self, languages: Sequence[str]) -> Self:
        """With a tag for each new language. Existing ids stay as they are."""
        tags = list(self.languages)
        for language in languages:
            if not _is_spelled_among(language, tags):
                tags.append(language)
        return self.with_tags(tags)

    def with_sources(self, languages: Iterable[str]) -> Self:
        """For a model that learns to read these languages."""
        return self

    @property
    def source_languages(self) -> tuple[str, ...]:
        """Those that the model reads."""
        return self.languages

    def source_language(self, code: str | None) -> str | None:
        """The model's spelling of the language of its input. None if it need not be told, or has no tag for it."""
        read, is_told = self.source_languages, SOURCE_TAG in self.framing.marks
        if code is None:
            if len(read) == 1 < len(self.languages) and not self.reads_any_language:
                return read[0]
            if is_told:
                raise UserError("This model must be told the language of its input. Give it with --from.")
            return None
        try:
            language = tag_among(code, self.languages)
        except UserError:  # a word that is no code gets the model's list too
            if self.reads_any_language:
                raise
            language = code
        if language in read:
            return language
        if self.reads_any_language:
            return None
        if language in self.languages:
            raise UserError(f"The model writes '{code}', but has not learned to read it. It reads: {listing(read)}.")
        verb = "knows" if read == self.languages else "reads"
        raise UserError(f"The model does not know '{code}'. It {verb}: {listing(read, code)}. Use such a code.")

    def knows(self, language: str) -> bool:
        """Whether this very language has a tag, in any spelling."""
        return _is_spelled_among(language, self.languages)

    def is_extension_of(self, parent: "Tokenizer") -> bool:
        """Whether each of the parent's pieces has the same id here, so that its stored tokens can be read."""
        return self.pieces[: parent.piece_count] == parent.pieces

    def language_index(self, code: str) -> int:
        language = tag_among(code, self.languages)
        if language not in self.languages:
            raise UserError(f"The model does not know '{code}'. It knows: {listing(self.languages, code)}.")
        return self.languages.index(language)

    def tag(self, code: str) -> int:
        return int(self.tag_ids[self.language_index(code)])

    def id_of(self, mark: str) -> int:
        if mark not in self.pieces:
            raise UserError(f"The model puts '{mark}' around its texts, but its tokeniser has no such piece.")
        return self.pieces.index(mark)

    @property
    def source_frame(self) -> Frame:
        """For whatever the encoder reads."""
        return Frame(self._ids(*self.framing.before_source), self._ids(*self.framing.after_source))

    @property
    def target_frame(self) -> Frame:
        """The decoder reads all but the last token of a framed target, and predicts all but the first."""
        return Frame(self._ids(self.framing.decoder_start, *self.framing.before_target), (self.eos,))

    @property
    def eos(self) -> int:
        """The id with which the decoder ends."""
        return self.id_of(self.framing.after_target)

    def most_pieces(self, max_length: int) -> int:
        """The longest text that fits the model both as a source and as a target."""
        surplus = sum(sorted(len(tag) - 1 for tag in self.source_frame.long_tags)[-2:])
        return max_length - max(self.source_frame.count + surplus, self.target_frame.count)

    def encode(self, texts: Sequence[str], as_target: bool = False) -> list[list[int]]:
        """The pieces of texts as people write them. `as_target` is for what the decoder is to write."""
        return self.encode_normalized(texts if self.IS_IMPORTED else [normalize(text) for text in texts], as_target)

    def encode_joined(self, texts: Sequence[str]) -> list[int]:
        """One text or a pair, to be framed as one source."""
        first, *others = self.encode(texts)
        return [*first, *(index for ids in others for index in (*self._ids(*self.framing.between_pair), *ids))]

    def _ids(self, *marks: str) -> tuple[int, ...]:
        return tuple(TAG_PLACES.get(mark) or self.id_of(mark) for mark in marks)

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
        later_bytes = {f"<0x{byte:02X}>" for byte in range(0x80, 0xC0)}
        continues = np.array([piece in later_bytes for piece in self.pieces]) & self.is_byte
        return np.isin(lasts, list("。！？")), np.isin(lasts, list(".!?।؟።။។")), continues


def _is_spelled_among(language: str, tags: Sequence[str]) -> bool:
    """`pt-BR` is not `pt`, but `ko-Hang` is `ko`."""
    spellings = (plain(tag) for tag in tags if not is_variety(tag))
    return language in tags or (not is_variety(language) and plain(language) in spellings)
