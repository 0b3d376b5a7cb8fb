"""What prepared data holds, by language. `prepare`, `inspect` and the demo all show it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlpt.data.batching.sampling import SamplingConfig, language_shares
from mlpt.data.dropped import cleaning_summary
from mlpt.data.store import Store
from mlpt.support.console import print_table, say
from mlpt.workflows.calls import Written

_HEADER = ("language", "sentences", "tokens", "valid", "pieces/word", "bytes", "share", "repeats", "dropped")


@dataclass(frozen=True)
class Prepared(Written):
    """`repeats` in `by_language` is how often a language is read while training reads as many tokens as there are.

    `documents` counts those of the training shards that have any. `outcomes` counts the examples that were read by what
    became of them: `kept`, or the name of a rule of cleaning.
    """

    languages: list[str]
    vocab_size: int
    examples: int
    valid_examples: int
    tokens: int
    by_language: dict[str, dict[str, Any]] = field(repr=False)
    documents: int
    outcomes: dict[str, int]
    notes: list[str]


def summarize(store: Store) -> Prepared:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    weighted: dict[str, float] = defaultdict(float)
    for shard in store.shards:
        for column in shard.columns:
            if shard.split == "train":
                counts[column.language].update(column.model_dump(exclude={"language"}))
                weighted[column.language] += column.tokens * shard.weight
            else:
                counts[column.language]["valid"] += column.sentences
    languages = store.manifest.languages
    tokens = sum(count["tokens"] for count in counts.values())
    shares = language_shares(np.array([weighted[language] for language in languages]), SamplingConfig())
    return Prepared(
        store.folder,
        languages=list(languages),
        vocab_size=len(store.vocabulary),
        examples=sum(shard.rows for shard in store.split("train").values()),
        valid_examples=sum(shard.rows for shard in store.split("valid").values()),
        tokens=tokens,
        by_language={
            language: _describe(counts[language], share, tokens, store.manifest.dropped.get(language, {}))
            for language, share in zip(languages, shares.tolist(), strict=True)
        },
        documents=sum(shard.documents for shard in store.split("train").values()),
        outcomes=store.manifest.outcomes,
        notes=list(store.manifest.notes),
    )


def print_summary(data: Prepared, result: bool = True) -> None:
    """The table goes to standard output if it is the command's result. The rest always goes to standard error."""
    rows = [
        (
            language,
            row["sentences"],
            row["tokens"],
            row["valid_sentences"],
            f"{row['pieces_per_word']:.2f}",
            f"{row['byte_fallback_share']:.1%}",
            f"{row['sampling_share']:.1%}",
            f"{row['repeats']:.2f}",
            ", ".join(f"{count:,} {reason}" for reason, count in row["dropped"].items()),
        )
        for language, row in data.by_language.items()
    ]
    print_table(_HEADER, rows, result=result)
    say(
        f"{data.folder}: {data.examples:,} training and {data.valid_examples:,} validation examples, "
        f"{data.tokens:,} training tokens, a vocabulary of {data.vocab_size:,}."
    )
    if data.documents:
        say(f"The monolingual text keeps the order of {data.documents:,} documents.")
    for line in cleaning_summary(data.outcomes, (row["dropped"] for row in data.by_language.values()), data.folder):
        say(line)
    for note in data.notes:
        say(f"Note: {note}")


def _describe(count: Counter[str], share: float, all_tokens: int, dropped: dict[str, int]) -> dict[str, Any]:
    return {
        "sentences": count["sentences"],
        "tokens": count["tokens"],
        "valid_sentences": count["valid"],
        "pieces_per_word": count["tokens"] / max(1, count["words"]),
        "byte_fallback_share": count["byte_tokens"] / max(1, count["tokens"]),
        "sampling_share": share,
        "repeats": share * all_tokens / max(1, count["tokens"]),
        "dropped": dropped,
    }
