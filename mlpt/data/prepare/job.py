"""A request to prepare data, with its inputs resolved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from mlpt.data.sources import Corpus
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.vocabulary.training import MOST_FOR_ONE_LANGUAGE

LARGE_BYTES = 32_000_000


@dataclass(frozen=True)
class Job:
    corpora: Sequence[Corpus]
    one_way: bool
    keep_overlap: bool
    vocab_size: int | None
    vocabulary: Tokenizer | None  # to use instead of learning one
    extend: bool = False
    trim: bool = False
    most_pieces: int = MOST_FOR_ONE_LANGUAGE  # limits the default size. A run that resumes may give another

    @property
    def paths(self) -> list[Path]:
        return [path for corpus in self.corpora for path in corpus.paths]

    @cached_property
    def is_large(self) -> bool:
        """Whether it takes long enough to report progress, and to keep its work after a mistake."""
        has_dataset = any(corpus.dataset for corpus in self.corpora)
        return has_dataset or sum(path.stat().st_size for path in self.paths) > LARGE_BYTES

    @cached_property
    def options(self) -> dict[str, str]:
        """All that decides the result, but for the contents of the files."""
        options: dict[str, object] = {
            "the number of corpora": len(self.corpora),
            "--vocab-size": self.vocab_size,
            "the given vocabulary": self.vocabulary and xxh3_64_hexdigest(self.vocabulary.content()),
            "adding pieces": "on" if self.extend else None,
            "--trim-vocab": "on" if self.trim else None,
            "--one-way": self.one_way,
            "--keep-overlap": self.keep_overlap,
        }
        for number, corpus in enumerate(self.corpora, 1):
            settings = {
                "role": corpus.role,
                "documents": corpus.paired or None,
                "languages": ",".join(":".join(filter(None, column)) for column in corpus.columns),
                "dataset": corpus.dataset and corpus.dataset.model_dump_json(exclude_none=True),
                **corpus.treatment.model_dump(exclude_defaults=True),
            }
            options |= {f"'{key}' of corpus {number}": value for key, value in settings.items()}
        return {key: str(value) for key, value in options.items() if value not in (None, "")}
