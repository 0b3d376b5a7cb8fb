"""The last stage: the encoded parts of a corpus become its shards, and all the shards a data folder."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np

from mlpt.data.dropped import MENDS, Fate, list_path
from mlpt.data.prepare.cleaning.review import review_notes
from mlpt.data.prepare.cleaning.selection import FEWEST_ROWS_TO_SPLIT
from mlpt.data.prepare.encoding import Cutting
from mlpt.data.prepare.parts import Staged
from mlpt.data.request import Request
from mlpt.data.store import Manifest, Shard, ShardWriter, Split
from mlpt.support.errors import UserError
from mlpt.support.storage import Record, whole
from mlpt.text.tokenizer import Tokenizer

_SPLITS: tuple[Split, ...] = get_args(Split)


class Joined(Record):
    """One stored copy of a corpus."""

    shards: tuple[Shard, ...]
    dropped: dict[str, dict[str, int]]  # language -> reason -> sentences
    outcomes: dict[str, int]  # fate -> rows
    notes: tuple[str, ...]


def join_parts(
    cutting: Cutting, encoded: list[Path], folder: Path, name: str, vocabulary: Tokenizer, one_way: bool
) -> Joined:
    staged, corpus = cutting.staged, cutting.staged.corpus
    writers: dict[Split, ShardWriter] = {}
    has_ended = dict.fromkeys(_SPLITS, True)  # the last document of each
    cells, rows = np.zeros((len(staged.languages), len(Fate)), np.int64), np.zeros(len(Fate), np.int64)
    with whole(list_path(folder, name)) as draft, draft.open("wb") as listed:
        for path in encoded:
            with np.load(path) as arrays:
                cells, rows = cells + arrays["cells"], rows + arrays["rows"]
                listed.write(arrays["listed"].data if cutting.is_first else b"")
                for split in _SPLITS:
                    starts = None
                    if (breaks := arrays.get(f"{split}_breaks")) is not None:
                        breaks[0] |= has_ended[split]
                        starts, has_ended[split] = breaks[:-1], breaks[-1]
                    if len(lengths := arrays[f"{split}_lengths"]):
                        if split not in writers:
                            writers[split] = ShardWriter(folder, f"{name}-{split}", staged.languages, vocabulary)
                        writers[split].append_flat(arrays[f"{split}_tokens"], lengths, starts)
    cells[:, [Fate.KEPT, *MENDS]] = 0
    return Joined(
        shards=[
            writers[split].finish(split, corpus.sources, one_way, corpus.treatment.weight, cutting.pairs)
            for split in _SPLITS
            if split in writers
        ],
        dropped=dict(zip(staged.languages, map(_by_fate, cells), strict=True)),
        outcomes=_by_fate(rows),
        notes=_loss_notes(staged, rows),
    )


def manifest_of(
    corpora: Sequence[tuple[Staged, list[Joined]]], options: dict[str, str], last_notes: Sequence[str]
) -> Manifest:
    """Each corpus comes with its stored copies. A test set has none."""
    shards = [shard for _, copies in corpora for joined in copies for shard in joined.shards]
    dropped: dict[str, Counter[str]] = defaultdict(Counter)
    outcomes: Counter[str] = Counter()
    notes = []
    for staged, copies in corpora:
        notes += [*staged.notes, *review_notes(staged)]
        for joined in copies[:1]:
            notes += joined.notes
            outcomes.update(joined.outcomes)
            for language, counts in joined.dropped.items():
                dropped[language].update(counts)
        if len(copies) > 1:
            notes.append(f"{staged.corpus} counts once for each source language: this model cuts targets its own way.")
    if not any(shard.split == "train" for shard in shards):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sum(dropped.values(), Counter()).items())
        raise UserError(
            f"No training text is left after cleaning (sentences dropped: {reasons}). "
            "Check the files, or turn a rule off with --keep RULE."
        )
    return Manifest(
        languages=sorted(dropped),
        shards=shards,
        dropped={language: dict(counts) for language, counts in dropped.items() if counts},
        outcomes=outcomes,
        notes=(*notes, *_coverage_notes(set(dropped), shards), *last_notes),
        request=Request(options=options, files=[file for staged, _ in corpora for file in staged.plan.files]),
    )


def _by_fate(counts: np.ndarray) -> dict[str, int]:
    return {str(Fate(fate)): count for fate, count in enumerate(counts.tolist()) if count}


def _loss_notes(staged: Staged, rows: np.ndarray) -> list[str]:
    lost = rows.copy()
    lost[[Fate.KEPT, *MENDS]] = 0
    if 2 * lost.sum() <= staged.rows:
        return []
    reason = Fate(lost.argmax())
    why = "since they stand in validation or test text" if reason is Fate.OVERLAP else f"as {reason}"
    return [f"{staged.corpus}: cleaning dropped {lost.sum():,} of its {staged.rows:,} examples, mainly {why}."]


def _coverage_notes(languages: set[str], shards: list[Shard]) -> list[str]:
    remedies = {
        "train": "No training text for {}. Check the codes of the validation files.",
        "valid": f"No validation text for {{}}. None is held out of fewer than {FEWEST_ROWS_TO_SPLIT} examples.",
    }
    notes = []
    for split, note in remedies.items():
        columns = [column for shard in shards if shard.split == split for column in shard.columns]
        if missing := languages - {column.language for column in columns if column.sentences}:
            notes.append(note.format(", ".join(sorted(missing))))
    return notes
