"""What an evaluation found, as `results.json` holds it. Scores run from 0 to 100."""

from collections.abc import Hashable, Sequence
from statistics import fmean, stdev
from typing import Literal, Self

from pydantic import Field

from mlpt.evaluation.metrics.bootstrap import Estimate
from mlpt.support.console import say
from mlpt.support.storage import Description, Record

Kind = Literal["supervised", "zero-shot", "direct", "pivot"]  # direct: the model's training directions are not known
Curves = dict[str, dict[str, list[tuple[int, float]]]]  # objective -> training or validation -> steps and losses
MEASURES = "translation", "retrieval", "classification", "tagging", "probe", "mlm"
_EXAMPLE_GROUPS = 12  # of one measure


class Settings(Record):
    measures: tuple[str, ...] = MEASURES
    directions: tuple[tuple[str, str], ...] = ()
    pivot: str = "en"
    beam: int = 4
    seeds: int = 3
    limit: int | None = None


class Score(Record):
    value: float
    low: float  # the ends of the 95% interval
    high: float
    p_first: float | None = None  # of the difference from the first model that has this score
    p_direct: float | None = None  # for a pivot: of the difference from the same model's direct translation


class Spread(Record):
    mean: float
    deviation: float
    seeds: list[float]

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(mean=fmean(values), deviation=stdev(values) if len(values) > 1 else 0, seeds=list(values))


class ModelFacts(Record):
    name: str
    parameters: int
    layers: int
    layer: int
    curves: Curves


class Row(Record):
    model: str
    set: str


class Directed(Row):
    source: str
    target: str
    sentences: int
    scores: dict[str, Score]

    @property
    def direction(self) -> str:
        return f"{self.source}-{self.target}"


class Translation(Directed):
    kind: Kind
    signatures: dict[str, str]
    misjudged_references: float  # what wrong_language shows for correct text
    file: str


class Retrieval(Directed):
    layer: int
    by_layer: dict[str, list[float]]


class Transfer(Row):
    metric: Literal["accuracy", "entity F1"]
    trained_on: str
    layer: int
    majority: float  # the score, in the training language, of always giving its most frequent label
    languages: dict[str, Spread]
    others: Spread | None  # the mean of all languages but the training language
    gap: Spread | None  # the training language less the others


class Probe(Row):
    layer: int
    languages: int
    chance: float
    accuracy: Score
    are_translations: bool
    points: dict[str, list[tuple[float, float]]]  # some sentences on the first two principal components


class MaskedLoss(Row):
    language: str
    loss: float  # in nats for a masked piece
    accuracy: float
    masked_pieces: int
    pieces_per_sentence: float


class Results(Description):
    FILE = "results.json"
    format: str = "mlpt evaluation"
    version: int = 1
    settings: Settings
    models: list[ModelFacts] = Field(default_factory=list)
    translation: list[Translation] = Field(default_factory=list)
    retrieval: list[Retrieval] = Field(default_factory=list)
    classification: list[Transfer] = Field(default_factory=list)
    tagging: list[Transfer] = Field(default_factory=list)
    probe: list[Probe] = Field(default_factory=list)
    mlm: list[MaskedLoss] = Field(default_factory=list)
    # measure -> title -> for each example, its texts by label
    examples: dict[str, dict[str, list[dict[str, str]]]] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)


class Findings:
    """The results while they are gathered."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.results = settings, Results(settings=settings)
        self.outputs: dict[str, list[str]] = {}  # the lines of files to write beside the results
        self._firsts: dict[Hashable, Estimate] = {}

    def score(self, key: Hashable, estimate: Estimate, direct: Estimate | None = None) -> Score:
        """Estimates with one key are of the same sentences, and are tested against the first of them."""
        first, (low, high) = self._firsts.setdefault(key, estimate), estimate.interval
        p_first = None if first is estimate else estimate.p_value(first)
        p_direct = estimate.p_value(direct) if direct else None
        return Score(value=estimate.value, low=low, high=high, p_first=p_first, p_direct=p_direct)

    def show(self, measure: str, title: str, columns: dict[str, Sequence[str]]) -> None:
        """Add texts to the examples of this title: the first three, so that none is picked for being right."""
        groups = self.results.examples.setdefault(measure, {})
        if title in groups or len(groups) < _EXAMPLE_GROUPS:
            rows = list(zip(*(texts[:3] for texts in columns.values()), strict=True))
            for example, row in zip(groups.setdefault(title, [{} for _ in rows]), rows, strict=True):
                example.update(zip(columns, row, strict=True))

    def note(self, message: str) -> None:
        if message not in self.results.notes:
            self.results.notes.append(message)
            say(f"Note: {message}")
