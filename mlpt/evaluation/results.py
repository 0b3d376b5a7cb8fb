"""What an evaluation found, as `results.json` holds it. Scores run from 0 to 100."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Literal, Self

from pydantic import ConfigDict, Field

from mlpt.evaluation.rating.summary import Rating
from mlpt.support.storage import Description, Record

Kind = Literal["supervised", "zero-shot", "direct", "pivot"]  # direct: the model's training directions are not known
Curves = dict[str, dict[str, list[tuple[int, float]]]]  # objective -> training or validation -> steps and losses
Verdict = Literal["worse", "no better", "barely better", "clearly better", "too few sentences"]  # than the floor
MEASURES = "translation", "retrieval", "classification", "tagging", "probe", "mlm"
SIGNIFICANT = 0.05


class Settings(Record):
    measures: tuple[str, ...] = MEASURES
    directions: tuple[tuple[str, str], ...] = ()
    pivot: str = "en"
    varieties: tuple[str, ...] = ()  # regional ones that are kept apart, such as pt-BR
    beam: int = 4
    seeds: int = 3
    limit: int | None = None


class Baseline(Record):
    """What something else scores on the same sentences."""

    value: float
    p: float  # of the difference from it
    by_probe: bool = False  # for a parent that has no head of its own


class Score(Record):
    model_config = ConfigDict(frozen=False)  # `p_first` and `parent` are known only once all models are measured

    value: float
    low: float  # the ends of the 95% interval
    high: float
    floor: Baseline | None = None
    parent: Baseline | None = None
    p_first: float | None = None  # of the difference from the first model that has this score
    p_direct: float | None = None  # for a pivot: of the difference from the same model's direct translation


class Scored(Record):
    """A model's scores on some sentences. The defaults are for version 1, which had no floors."""

    sentences: int = 0  # without those that were trained on
    scores: dict[str, Score] = {}
    floor: str = ""  # what gets the floor's scores, such as "guessing at random"
    verdict: Verdict | None = None
    typical: dict[str, dict[str, str]] = {}  # a good and a bad example, each with its texts by label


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
    layer: int | None  # None if its states cannot be read
    curves: Curves
    export: str | None = None  # such as "int8 export for ctranslate2"
    parent: str | None = None
    parent_problem: str | None = None  # why the parent could not be opened


class Row(Record):
    model: str
    set: str


class Overlap(Row):
    """The test sentences that a model was trained on."""

    measure: str
    part: str  # a direction or a language
    sentences: int  # with those that were trained on
    trained_on: int | None  # None if nothing is known of the model's training
    left_out: int  # for this model or for another, so that all are scored on the same sentences
    doubts: list[str]  # why there may be more
    scores_with_them: dict[str, float]  # if any were left out


class Directed(Scored, Row):
    source: str
    target: str

    @property
    def direction(self) -> str:
        return f"{self.source}-{self.target}"


class Translation(Directed):
    kind: Kind
    signatures: dict[str, str]
    misjudged_references: float  # what wrong_language shows for correct text
    file: str
    source_file: str | None = None  # these two have the lines of `file`
    reference_file: str | None = None
    left_out: list[int] = []  # the lines that the scores leave out, counted from 0


class Retrieval(Directed):
    layer: int
    by_layer: dict[str, list[float]]


class Transfer(Row):
    metric: Literal["accuracy", "entity F1"]
    scored_by: Literal["head", "probe"] = "probe"  # the model's own head, or a new linear one on its frozen states
    trained_on: str | None  # None if a head's language is not known
    layer: int | None  # of a probe
    majority: float  # the floor in the first language
    tests: dict[str, Scored] = {}  # by language
    languages: dict[str, Spread]  # over the seeds of a probe
    others: Spread | None  # the mean of all languages but the training language
    gap: Spread | None  # the training language less the others


class Probe(Row):
    layer: int
    languages: int
    chance: float
    accuracy: Score
    are_translations: bool
    points: dict[str, list[tuple[float, float]]]  # some sentences on the first two principal components


class MaskedLoss(Scored, Row):
    language: str
    loss: float  # in nats for a masked piece
    accuracy: float
    masked_pieces: int
    pieces_per_sentence: float


class Results(Description):
    FILE = "results.json"
    format: str = "mlpt evaluation"
    version: int = 2
    settings: Settings
    models: list[ModelFacts] = Field(default_factory=list)
    overlap: list[Overlap] = Field(default_factory=list)
    translation: list[Translation] = Field(default_factory=list)
    retrieval: list[Retrieval] = Field(default_factory=list)
    classification: list[Transfer] = Field(default_factory=list)
    tagging: list[Transfer] = Field(default_factory=list)
    probe: list[Probe] = Field(default_factory=list)
    mlm: list[MaskedLoss] = Field(default_factory=list)
    ratings: list[Rating] = Field(default_factory=list)  # by people
    # measure -> title -> for each example, its texts by label
    examples: dict[str, dict[str, list[dict[str, str]]]] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
