"""The results as tables, for the terminal and the report alike."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from mlpt.evaluation.metrics import translation
from mlpt.evaluation.rating.summary import GRADES
from mlpt.evaluation.results import (
    SIGNIFICANT,
    Baseline,
    Results,
    Retrieval,
    Row,
    Score,
    Scored,
    Transfer,
    Translation,
)
from mlpt.evaluation.tasks.retrieval import SCORINGS

_INTERVALS = "± is half the 95% interval."
_STAR = " * differs from the first model (paired bootstrap, p < 0.05)."
TITLES = translation.TITLES | {"entity_f1": "entity F1"}
METRIC_KEYS = {"accuracy": "accuracy", "entity F1": "entity_f1"}
Entry = tuple[str, str, str, Scored]  # a direction or language, a model, how it was scored, and its scores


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
    rows = [row for own in grouped(_summary_rows(results), lambda row: (row[0], row[1])).values() for row in own]
    remark = "Means over the directions or languages, whose number is in brackets. The floor needs no model."
    return Table("Summary", remark, ["measure", "set", "model", "score", "floor", "parent"], rows, 3)


def details(results: Results) -> list[Table]:
    tables = [
        _models(results),
        _overlap(results),
        *(_translation(results, rows) for rows in by_set(results.translation)),
        _ratings(results),
        *(_retrieval(results, rows) for rows in by_set(results.retrieval)),
        *(_transfer(results, rows) for rows in by_set(results.classification) + by_set(results.tagging)),
        _probe(results),
        _masked_loss(results),
    ]
    return [table for table in tables if table.rows]


def mean_by_layer(rows: Sequence[Retrieval], scoring: str) -> np.ndarray:
    return np.mean([row.by_layer[scoring] for row in rows], 0)


def _summary_rows(results: Results) -> Iterator[list[str]]:
    def means(title: str, row: Row, scores: Sequence[Score], digits: int = 1) -> list[str]:
        columns = scores, [score.floor for score in scores], [score.parent for score in scores]
        cells = (f"{fmean(each.value for each in own if each):.{digits}f}" if all(own) else "-" for own in columns)
        score, floor, parent = cells
        parent += " by a probe" * any(each.parent and each.parent.by_probe for each in scores)
        return [f"{title} ({len(scores)})" if len(scores) > 1 else title, row.set, row.model, score, floor, parent]

    for rows in grouped(results.translation, lambda row: (row.set, row.kind, row.model)).values():
        for key, title in (("bleu", "BLEU"), ("chrf_pp", "chrF++"), ("wrong_language", "wrong language, %")):
            yield means(f"{rows[0].kind} {title}", rows[0], [row.scores[key] for row in rows])
    for found in grouped(results.retrieval, lambda row: (row.set, row.model)).values():
        for scoring in SCORINGS:
            yield means(f"retrieval, {scoring}", found[0], [row.scores[scoring] for row in found])
    for task in (*results.classification, *results.tagging):
        for is_home, own in grouped(task.tests.items(), lambda test: test[0] == task.trained_on).items():  # noqa: B023
            where = f" in {task.trained_on}" if is_home else ", zero-shot" if task.trained_on else ""
            scores = [test.scores[METRIC_KEYS[task.metric]] for _, test in own]
            yield means(f"{task.scored_by}'s {task.metric}{where}", task, scores)
    for probe in results.probe:
        yield means("language probe", probe, [probe.accuracy])
    for losses in grouped((row for row in results.mlm if row.scores), lambda row: (row.set, row.model)).values():
        yield means("MLM loss", losses[0], [row.scores["loss"] for row in losses], 2)


def _models(results: Results) -> Table:
    rows = [
        [
            f"{facts.name} ({facts.export})" if facts.export else facts.name,
            facts.parent or "-",
            f"{facts.parameters:,}",
            "-" if facts.layer is None else f"{facts.layer} of {facts.layers}",
        ]
        for facts in results.models
    ]
    remark = "Retrieval and probes read one layer of the encoder."
    return Table("Models", remark, ("model", "parent", "parameters", "layer read"), rows, 2)


def _overlap(results: Results) -> Table:
    rows = []
    for row in results.overlap:
        if row.left_out:
            counts = f"{row.sentences:,}", "?" if row.trained_on is None else f"{row.trained_on:,}", f"{row.left_out:,}"
            inflated = [f"{value:.1f} {TITLES.get(name, name)}" for name, value in row.scores_with_them.items()]
            rows.append([f"{row.measure}, {row.set}, {row.part}", row.model, *counts, *(inflated[:1] or ["-"])])
    remark = "Test sentences that a model was trained on. All other scores leave them out."
    return Table("Overlap", remark, ("test", "model", "sentences", "trained on", "left out", "with them"), rows, 2)


def _translation(results: Results, own: list[Translation]) -> Table:
    entries = [(row.direction, row.model, row.kind, row) for row in own]
    rows = _with_baselines(results, entries, ("bleu", "chrf_pp", "rouge_l", "wrong_language"))
    remark = f"The floor is the source, copied. {_remark(results)}"
    if any(row.kind == "pivot" for row in own):
        remark += f" A pivot goes through {results.settings.pivot}; † differs from direct translation."
    misjudged = max(row.misjudged_references for row in own)
    remark += f" The language identifier misjudges at most {misjudged:.1f}% of a language's references."
    header = "direction", "model", "kind", "BLEU", "chrF++", "ROUGE-L", "wrong language, %"
    return Table(f"Translation of {own[0].set}", remark, header, rows, 3)


def _ratings(results: Results) -> Table:
    rows = [
        [
            f"{row.set}, {row.route}",
            row.model,
            str(row.raters),
            f"{row.rated} of {row.asked}",
            _score(Score(value=row.mean, low=row.low, high=row.high, p_first=row.p_first)),
            *map(str, row.counts.values()),
        ]
        for row in results.ratings
    ]
    remark = f"The mean grade from 1 to 5, and how often each grade was given. {_remark(results)}"
    header = "test", "translator", "raters", "rated", "mean", *(name for name, _ in GRADES.values())
    return Table("Ratings by people", remark, header, rows, 2)


def _retrieval(results: Results, own: list[Retrieval]) -> Table:
    entries = []
    for row in own:
        cosines = row.by_layer["cosine"]
        entries.append((row.direction, row.model, f"{np.argmax(cosines)}: {max(cosines):.1f}", row))
    remark = "The share of sentences whose nearest neighbour is their translation. The floor is chance."
    header, rows = ("direction", "model", "best layer", *SCORINGS), _with_baselines(results, entries, SCORINGS)
    return Table(f"Retrieval in {own[0].set}", f"{remark} {_remark(results)}", header, rows, 3)


def _transfer(results: Results, own: list[Transfer]) -> Table:
    first = own[0]
    keys = ("entity_f1", "precision", "recall", "accuracy") if first.metric == "entity F1" else ("accuracy",)
    entries = [(language, row.model, row.scored_by, test) for row in own for language, test in row.tests.items()]
    rows, blanks = _with_baselines(results, entries, keys), [""] * (len(keys) - 1)
    spreads = {(part, row.model, row.scored_by): each for row in own for part, each in row.languages.items()}
    for row in own:
        means = {} if row.tests else dict(row.languages)  # all that version 1 has
        means |= {title: each for title, each in (("zero-shot mean", row.others), ("transfer gap", row.gap)) if each}
        rows += [[title, row.model, row.scored_by, f"{each.mean:.1f}", *blanks] for title, each in means.items()]
        spreads |= {(title, row.model, row.scored_by): each for title, each in means.items()}
    header = ["language", "model", "scored by", *(TITLES.get(key, key) for key in keys)]
    remark = f"The floor is the most frequent label. {_remark(results)}"
    if (seeds := max(len(each.seeds) for each in spreads.values())) > 1:
        remark += f" Scores are means over {seeds} seeds; sd is the standard deviation of {first.metric} over those."
        deviations: dict[tuple[str, ...], str]
        deviations = {key: f"{each.deviation:.1f}" for key, each in spreads.items() if len(each.seeds) > 1}
        header, rows = [*header, "sd"], [[*cells, deviations.get((cells[0], cells[1], cells[2]), "")] for cells in rows]
    if any(cells[2] == "head" for cells in rows):
        remark += " A head is the model's own."
    if any(cells[2] == "probe" for cells in rows):
        language = next((row.trained_on for row in own if row.trained_on), "one language")
        remark += f" A probe is a new linear head on frozen states, trained and chosen on {language} alone."
    return Table(f"{first.set}: {first.metric}", remark, header, rows, 3)


def _probe(results: Results) -> Table:
    rows = [
        [row.set, row.model, str(row.languages), _score(row.accuracy), f"{row.chance:.1f}", _value(row.accuracy.parent)]
        for row in results.probe
    ]
    remark = f"How often a new linear classifier tells a sentence's language from its vector. {_remark(results)}"
    return Table("Language probe", remark, ("set", "model", "languages", "accuracy", "chance", "parent"), rows, 2)


def _masked_loss(results: Results) -> Table:
    rows = []
    for own in grouped(results.mlm, lambda row: (row.set, row.language)).values():
        for row in own:
            loss = row.scores.get("loss")
            baselines = (_value(each, 2) for each in ((loss.floor, loss.parent) if loss else (None, None)))
            rows.append(
                [row.set, row.language, row.model, f"{row.loss:.2f}", *baselines, f"{row.pieces_per_sentence:.1f}"]
            )
    remark = "Nats for a masked piece; lower is better. Compare only models with one vocabulary."
    return Table(
        "MLM loss", remark, ("set", "language", "model", "loss", "chance", "parent", "pieces a sentence"), rows, 3
    )


def _with_baselines(results: Results, entries: Sequence[Entry], keys: Sequence[str]) -> list[list[str]]:
    """For each direction or language: its models, their parents unless those are among them, and the floor."""
    parents, rows = {facts.name: facts.parent for facts in results.models}, []
    for part, own in grouped(entries, lambda entry: entry[0]).items():
        below = {}
        for _, model, kind, scored in own:
            scores = [scored.scores[key] for key in keys]
            rows.append([part, model, kind, *map(_score, scores)])
            if (parent := scores[0].parent) and parents[model] not in parents:
                how = "probe" if parent.by_probe else "pivot" if kind == "pivot" else ""
                below[f"{parents[model]} (parent)", how] = [score.parent for score in scores]
        if scores[0].floor:
            below["floor", ""] = [score.floor for score in scores]
        rows += [[part, *names, *map(_value, values)] for names, values in below.items()]
    return rows


def _remark(results: Results) -> str:
    return _INTERVALS + _STAR * (len(results.models) > 1)


def _score(score: Score) -> str:
    tests = {"*": score.p_first, "†": score.p_direct}
    marks = "".join(mark for mark, p in tests.items() if p is not None and p < SIGNIFICANT)
    return f"{score.value:.1f} ±{(score.high - score.low) / 2:.1f}{marks}"


def _value(baseline: Baseline | None, digits: int = 1) -> str:
    return f"{baseline.value:.{digits}f}" if baseline else "-"
