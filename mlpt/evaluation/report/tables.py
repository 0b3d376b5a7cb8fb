"""The results as tables, for the terminal and the report alike."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from mlpt.evaluation.results import Directed, Results, Retrieval, Row, Score, Spread, Transfer, Translation
from mlpt.evaluation.tasks.retrieval import SCORINGS

_SIGNIFICANT = 0.05
_INTERVALS = "± is half the 95% interval."
_STAR = " * differs from the first model (paired bootstrap, p < 0.05)."


@dataclass(frozen=True)
class Table:
    title: str
    remark: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int  # the first columns, which hold no numbers

    def aligned_rows(self) -> list[list[str]]:
        """For a fixed-width font: padded so that the first numbers of a column end in one place."""
        widths = [max(len(cell.split(" ")[0]) for cell in column) for column in zip(*self.rows, strict=True)]
        widths[: self.labels] = [0] * self.labels
        return [
            [" " * (width - len(cell.split(" ")[0])) + cell for cell, width in zip(row, widths, strict=True)]
            for row in self.rows
        ]


def grouped[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """In the order of first appearance."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_set[AnyRow: Row](rows: Iterable[AnyRow]) -> list[list[AnyRow]]:
    return list(grouped(rows, lambda row: row.set).values())


def summary(results: Results) -> Table:
    """A column for each model."""
    models = [facts.name for facts in results.models]
    cells = grouped(_summary_cells(results), lambda cell: cell[:2])
    rows = [[*key, *_by_model(models, [cell[2:] for cell in own])] for key, own in cells.items()]
    sizes = [
        ["parameters", "", *(f"{facts.parameters:,}" for facts in results.models)],
        ["layer read", "", *(f"{facts.layer} of {facts.layers}" for facts in results.models)],
    ]
    remark = "Means over directions or languages. For translation, their number is in brackets."
    return Table("Summary", remark, ["measure", "set", *models], [*sizes, *rows], 2)


def details(results: Results) -> list[Table]:
    tables = [
        *(_translation(results, rows) for rows in by_set(results.translation)),
        *(_retrieval(results, rows) for rows in by_set(results.retrieval)),
        *map(_transfer, by_set(results.classification) + by_set(results.tagging)),
        _probe(results),
        _masked_loss(results),
    ]
    return [table for table in tables if table.rows]


def mean_by_layer(rows: Sequence[Retrieval], scoring: str) -> np.ndarray:
    return np.mean([row.by_layer[scoring] for row in rows], 0)


def _summary_cells(results: Results) -> Iterator[tuple[str, str, str, str]]:
    """A measure, a set, a model and its value."""
    for (name, kind, model), rows in grouped(results.translation, lambda row: (row.set, row.kind, row.model)).items():
        for key, title in (("bleu", "BLEU"), ("chrf_pp", "chrF++"), ("wrong_language", "wrong language, %")):
            yield f"{kind} {title}", name, model, f"{_mean(rows, key):.1f} ({len(rows)})"
    for (name, model), found in grouped(results.retrieval, lambda row: (row.set, row.model)).items():
        for scoring in SCORINGS:
            yield f"retrieval, {scoring}", name, model, f"{_mean(found, scoring):.1f}"
    for task in (*results.classification, *results.tagging):
        spreads = {
            f"{task.metric} in {task.trained_on}": task.languages.get(task.trained_on),
            f"{task.metric}, zero-shot": task.others,
            "transfer gap": task.gap,
        }
        yield from ((title, task.set, task.model, f"{own.mean:.1f}") for title, own in spreads.items() if own)
    for probe in results.probe:
        yield f"language probe (chance {probe.chance:.1f})", probe.set, probe.model, f"{probe.accuracy.value:.1f}"
    for (name, model), losses in grouped(results.mlm, lambda row: (row.set, row.model)).items():
        yield "MLM loss", name, model, f"{fmean(row.loss for row in losses):.2f}"


def _translation(results: Results, own: list[Translation]) -> Table:
    keys = "bleu", "chrf_pp", "rouge_l", "wrong_language"
    rows = [[row.direction, row.model, row.kind, *(_score(row.scores[key]) for key in keys)] for row in _together(own)]
    remark = _remark(results)
    if any(row.kind == "pivot" for row in own):
        remark += f" A pivot goes through {results.settings.pivot}; † differs from direct translation."
    misjudged = max(row.misjudged_references for row in own)
    remark += f" The language identifier misjudges at most {misjudged:.1f}% of a language's references."
    header = "direction", "model", "kind", "BLEU", "chrF++", "ROUGE-L", "wrong language, %"
    return Table(f"Translation of {own[0].set}", remark, header, rows, 3)


def _retrieval(results: Results, own: list[Retrieval]) -> Table:
    rows = []
    for row in _together(own):
        cosines = row.by_layer["cosine"]
        scores = (_score(row.scores[scoring]) for scoring in SCORINGS)
        best = f"{max(cosines):.1f} at {np.argmax(cosines)}"
        rows.append([row.direction, row.model, f"{row.sentences:,}", *scores, best])
    remark = f"The share of sentences whose nearest neighbour is their translation. {_remark(results)}"
    header = "direction", "model", "sentences", *SCORINGS, "best layer"
    return Table(f"Retrieval in {own[0].set}", remark, header, rows, 2)


def _transfer(rows: list[Transfer]) -> Table:
    first = rows[0]
    cells = [[language, *(_spread(row.languages[language]) for row in rows)] for language in first.languages]
    cells.append([f"mean without {first.trained_on}", *(_spread(row.others) for row in rows)])
    cells.append(["transfer gap", *(_spread(row.gap) for row in rows)])
    seeds = len(next(iter(first.languages.values())).seeds)
    remark = (
        f"A linear head on frozen states, trained and chosen on {first.trained_on} alone. ± is the standard deviation "
        f"over {seeds} seeds. The most frequent label scores {first.majority:.1f}."
    )
    return Table(f"{first.set}: {first.metric}", remark, ["language", *(row.model for row in rows)], cells, 1)


def _probe(results: Results) -> Table:
    rows = [
        [row.set, row.model, str(row.languages), f"{row.chance:.1f}", _score(row.accuracy)] for row in results.probe
    ]
    remark = f"How often a new linear classifier tells a sentence's language from its vector. {_remark(results)}"
    return Table("Language probe", remark, ("set", "model", "languages", "chance", "accuracy"), rows, 2)


def _masked_loss(results: Results) -> Table:
    models = list(dict.fromkeys(row.model for row in results.mlm))
    rows = [
        [*key, *_by_model(models, [(row.model, f"{row.loss:.2f} ({row.pieces_per_sentence:.1f})") for row in own])]
        for key, own in grouped(results.mlm, lambda row: (row.set, row.language)).items()
    ]
    remark = "Nats for a masked piece, and in brackets pieces in a sentence. Compare only models with one vocabulary."
    return Table("MLM loss", remark, ["set", "language", *models], rows, 2)


def _together[DirectedRow: Directed](rows: Sequence[DirectedRow]) -> list[DirectedRow]:
    """The models of one direction next to each other."""
    return [row for own in grouped(rows, lambda row: row.direction).values() for row in own]


def _by_model(models: list[str], values: Iterable[tuple[str, str]]) -> list[str]:
    known = dict(values)
    return [known.get(model, "-") for model in models]


def _mean(rows: Sequence[Directed], key: str) -> float:
    return fmean(row.scores[key].value for row in rows)


def _remark(results: Results) -> str:
    return _INTERVALS + _STAR * (len(results.models) > 1)


def _score(score: Score) -> str:
    tests = {"*": score.p_first, "†": score.p_direct}
    marks = "".join(mark for mark, p in tests.items() if p is not None and p < _SIGNIFICANT)
    return f"{score.value:.1f} ±{(score.high - score.low) / 2:.1f}{marks}"


def _spread(spread: Spread | None) -> str:
    return f"{spread.mean:.1f} ±{spread.deviation:.1f}" if spread else "-"
