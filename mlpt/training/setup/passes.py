"""How often a run will read each corpus, and how long a run its data is enough for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from mlpt.data.batching.streams import Kind
from mlpt.data.store import Role
from mlpt.support.console import print_table, say
from mlpt.training.curriculum import Curriculum

_FEWEST_STEPS = 500  # in fewer, a new model learns next to nothing from any data
_SAMPLED_STEPS = 8  # of each stage, in which the temperature may change
_MOST_BRIEF_ROWS = 8


@dataclass(frozen=True)
class CorpusPasses:
    languages: str
    source: str
    examples: int
    passes: dict[Kind, float]  # over its most read language or direction

    @property
    def most(self) -> float:
        return max(self.passes.values(), default=0.0)


def steps_within_limit(curriculum: Curriculum) -> int:
    """The longest run, up to the one planned, that reads no corpus more than the limit allows."""
    steps, limit = curriculum.config.train.steps, curriculum.config.sampling.pass_limit
    if limit is None:
        return steps
    # By the stage that reads fastest, in which the passes go with the run's length.
    most = max(
        (pace / curriculum.streams[kind].weights).max() * curriculum.steps_by_kind[kind]
        for kind, _, pace in _paces(curriculum, whole_examples=False)
    )
    return min(steps, max(_FEWEST_STEPS, round(steps * limit / most)))


def passes_by_corpus(curriculum: Curriculum) -> list[CorpusPasses]:
    """The most read first. A corpus is the shards that have the same languages and sources."""
    store, keys, examples = curriculum.store, {}, Counter[tuple[tuple[str, ...], tuple[str, ...], Role]]()
    for index, shard in store.split("train").items():
        keys[index] = tuple(dict.fromkeys(shard.languages)), shard.sources, store.roles[index]
        examples[keys[index]] += shard.rows
    by_stream: dict[Kind, np.ndarray] = {}
    for kind, steps, pace in _paces(curriculum, whole_examples=True):
        by_stream[kind] = by_stream.get(kind, 0) + steps * pace
    passes: dict[object, dict[Kind, float]] = defaultdict(dict)
    for kind, values in by_stream.items():
        for index, value in zip(curriculum.streams[kind].shards.tolist(), values.tolist(), strict=True):
            own = passes[keys[index]]
            own[kind] = max(value, own.get(kind, 0.0))
    corpora = (CorpusPasses(_languages(key[0]), _source(*key[1:]), rows, passes[key]) for key, rows in examples.items())
    return sorted(corpora, key=lambda corpus: (-round(corpus.most, 2), corpus.examples))


def print_passes(curriculum: Curriculum, briefly: bool) -> None:
    """Briefly, it is a message with the most read corpora. In full, it is a result."""
    corpora = passes_by_corpus(curriculum)
    kinds = sorted({kind for corpus in corpora for kind in corpus.passes})
    shown = corpora[:_MOST_BRIEF_ROWS] if briefly else corpora
    rows = [
        [each.languages, each.source, each.examples, *(_figure(each.passes.get(kind)) for kind in kinds)]
        for each in shown
    ]
    print_table(["corpus", "from", "examples", *(f"passes {kind.title}" for kind in kinds)], rows, result=not briefly)
    if rest := corpora[len(shown) :]:
        span = f"{_figure(rest[-1].most)} to {_figure(rest[0].most)}"
        say(f"{len(rest):,} more, with {span} passes. --dry-run lists every corpus.")


def _paces(curriculum: Curriculum, whole_examples: bool) -> Iterator[tuple[Kind, int, np.ndarray]]:
    """Each kind in each stage: the stage's updates, and the passes over each stream in one of them.

    An update holds at least one example of each kind, however small its budget. `whole_examples` counts that.
    """
    planner = curriculum.planner
    for stage in curriculum.stages:
        kinds, count = curriculum.needs(stage.start).kinds, min(len(stage), _SAMPLED_STEPS)
        steps = [stage[(2 * part + 1) * len(stage) // (2 * count)] for part in range(count)]
        for kind, budget in planner.budgets(kinds).items():
            streams = curriculum.streams[kind]
            shares = np.mean([planner.token_shares(kind, step, kinds) for step in steps], 0)
            tokens = max(budget, whole_examples / (shares / streams.tokens_per_row).sum())
            yield kind, len(stage), tokens * shares / streams.pass_tokens


def _languages(codes: tuple[str, ...]) -> str:
    return "-".join(codes) if len(codes) <= 4 else f"{len(codes)} languages"


def _source(sources: tuple[str, ...], role: Role) -> str:
    names = [PurePath(source).name for source in sources[:2]] + ["..."] * (len(sources) > 2)
    return " ".join(names if role is Role.OWN else [f"({role})", *names])


def _figure(passes: float | None) -> str:
    return "-" if passes is None else f"{passes:,.2f}"
