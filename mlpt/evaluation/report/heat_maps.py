"""Scores by language as coloured tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from matplotlib import colormaps
from matplotlib.colors import to_hex

from mlpt.evaluation.report.tables import by_set, grouped
from mlpt.evaluation.results import Directed, Results


@dataclass(frozen=True)
class Cell:
    value: float
    mark: str = ""

    @property
    def background(self) -> str:
        return to_hex(colormaps["YlGnBu"](self.value / 100))

    @property
    def is_dark(self) -> bool:
        return self.value > 58


@dataclass(frozen=True)
class HeatMap:
    title: str
    columns: list[str]
    rows: dict[str, dict[str, Cell]]
    corner: str = ""


def heat_maps(results: Results) -> Iterator[HeatMap]:
    for tasks in by_set(results.classification) + by_set(results.tagging):
        cells = [
            (f"{task.model}, {task.scored_by}", language, Cell(spread.mean, "trained" * (language == task.trained_on)))
            for task in tasks
            for language, spread in task.languages.items()
        ]
        yield _heat_map(f"{tasks[0].set}: {tasks[0].metric}", cells)
    direct = [row for row in results.translation if row.kind != "pivot"]
    marked = [(row, Cell(row.scores["chrf_pp"].value, "trained" * (row.kind == "supervised"))) for row in direct]
    yield from _by_direction("translation, chrF++", marked)
    yield from _by_direction("retrieval", [(row, Cell(row.scores["cosine"].value)) for row in results.retrieval])


def _by_direction(measure: str, cells: Sequence[tuple[Directed, Cell]]) -> Iterator[HeatMap]:
    """Sources against targets; or, if one language is in every direction, a row into it and a row out of it."""
    for name, own in grouped(cells, lambda entry: entry[0].set).items():
        pairs = [{row.source, row.target} for row, _ in own]
        if hubs := set.intersection(*pairs):
            hub = "en" if "en" in hubs else min(hubs)
            into = [(f"{row.model}, into {hub}", row.source, cell) for row, cell in own if row.target == hub]
            out = [(f"{row.model}, from {hub}", row.target, cell) for row, cell in own if row.source == hub]
            yield _heat_map(f"{name}: {measure}", into + out)
            continue
        for model, entries in grouped(own, lambda entry: entry[0].model).items():
            square = sorted(((row.source, row.target, cell) for row, cell in entries), key=lambda entry: entry[:2])
            matrix = _heat_map(f"{name}: {measure}, {model}", square)
            yield replace(matrix, columns=sorted(matrix.columns), corner="from \\ to")


def _heat_map(title: str, cells: Iterable[tuple[str, str, Cell]]) -> HeatMap:
    rows: dict[str, dict[str, Cell]] = {}
    for row, column, cell in cells:
        rows.setdefault(row, {})[column] = cell
    return HeatMap(title, list(dict.fromkeys(column for own in rows.values() for column in own)), rows)
