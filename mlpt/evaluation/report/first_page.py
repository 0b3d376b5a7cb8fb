"""What the report says first, and the terminal last: for each test, its conclusions, a few bars and two examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from mlpt.evaluation.floors import UNRELIABLE
from mlpt.evaluation.report import wording
from mlpt.evaluation.report.tables import grouped
from mlpt.evaluation.report.wording import Claim, Topic, language, span
from mlpt.evaluation.results import SIGNIFICANT, Directed, ModelFacts, Overlap, Results

_MOST_PANELS = 4
_SMALL_TEST = 200  # sentences
_PROBE = (
    "A probe is a small classifier that was trained for this test on top of a model. It shows what that model could "
    "learn, and is not part of it."
)


@dataclass(frozen=True)
class Conclusion:
    tone: str  # good, doubtful or bad
    headline: str
    details: str


@dataclass(frozen=True)
class Bars:
    label: str
    role: str  # model, parent or floor
    values: list[float]  # one for each metric
    ranges: list[tuple[float, float]] | None = None


@dataclass(frozen=True)
class Section:
    title: str
    topic: Topic
    conclusions: list[Conclusion]
    tested: str
    overlap: list[str]
    panels: dict[str, list[Bars]]  # by direction or language
    certainty: str
    ratings: list[str]
    examples: dict[str, dict[str, str]]  # by heading, the texts by label


def sections(results: Results) -> list[Section]:
    """What the models are for. Matching sentences, or else filling gaps, stands in for a model that has no task."""
    found, covered = [], set[str]()
    for measures in (("translation", "classification", "tagging"), ("retrieval",), ("mlm",)):
        overlaps = [row for row in results.overlap if row.measure in measures and row.model not in covered]
        for (measure, name), rows in grouped(overlaps, lambda row: (row.measure, row.set)).items():
            topic, claims = _claims(results, measure, name)
            claims = [claim for claim in claims if claim.model not in covered]
            if claims or any(row.left_out for row in rows):
                found.append(_section(results, topic, claims, rows))
        covered |= {row.model for row in overlaps}
    return found


def _claims(results: Results, measure: str, name: str) -> tuple[Topic, list[Claim]]:
    def directed(row: Directed) -> Claim:
        return Claim(row.model, row.direction, f"{language(row.source)} to {language(row.target)}", row)

    rows = [row for row in getattr(results, measure) if row.set == name]
    if measure == "translation":
        return wording.TRANSLATION, [directed(row) for row in rows if row.kind != "pivot"]
    if measure == "retrieval":
        return wording.RETRIEVAL, list(map(directed, rows))
    if measure == "mlm":
        return wording.MASKED_WORDS, [Claim(row.model, row.language, language(row.language), row) for row in rows]
    claims = [
        Claim(row.model, code, language(code), test, row.scored_by == "probe", row.languages[code].seeds)
        for row in rows
        for code, test in row.tests.items()
    ]
    unscored = (row.scores_with_them for row in results.overlap if (row.measure, row.set) == (measure, name))
    if any("entity_f1" in scores for scores in unscored) or any("entity_f1" in each.scored.scores for each in claims):
        return wording.ENTITIES, claims
    return wording.TAGGING if measure == "tagging" else wording.CLASSIFICATION, claims


def _section(results: Results, topic: Topic, claims: list[Claim], overlaps: list[Overlap]) -> Section:
    facts, name_of = {each.name: each for each in results.models}, partial(_name, results)
    by_model, by_part = grouped(claims, lambda claim: claim.model), grouped(claims, lambda claim: claim.part)
    conclusions = []
    for model, rows in grouped(overlaps, lambda row: row.model).items():
        if model in by_model:
            conclusions.append(_conclusion(name_of(model), facts[model], topic, by_model, rows))
        elif any(row.left_out for row in rows):
            headline = f"{name_of(model)} cannot be judged by this test, because the test sentences were trained on."
            conclusions.append(Conclusion("bad", headline, "Test it on sentences that it has not seen."))

    ranked = sorted(by_part.values(), key=lambda own: -topic.lead(own[0]).value)
    count = min(len(ranked), _MOST_PANELS)
    shown = [ranked[round(place * (len(ranked) - 1) / max(1, count - 1))] for place in range(count)]
    ratings = [row for row in results.ratings if ("translation", row.set) == (overlaps[0].measure, overlaps[0].set)]
    probed = {claim.model for claim in claims if claim.is_probe}
    only = f", {claims[0].title}" if len(by_part) == 1 else ""
    return Section(
        title=f"{topic.title}{only}",
        topic=topic,
        conclusions=conclusions,
        tested=_tested(results, topic, overlaps, len(shown) < len(ranked)),
        overlap=list(wording.overlap_sentences(overlaps, topic, name_of, probed)),
        panels={own[0].title: list(_bars(results, topic, own)) for own in shown},
        certainty=_certainty(topic, claims) if claims else "",
        ratings=list(wording.rating_sentences(ratings, name_of)),
        examples=_examples(results, topic, shown[len(shown) // 2][-1]) if shown else {},
    )


def _conclusion(
    name: str, facts: ModelFacts, topic: Topic, by_model: dict[str, list[Claim]], overlaps: Sequence[Overlap]
) -> Conclusion:
    claims, firsts = by_model[facts.name], next(iter(by_model.values()))
    verdicts, is_probe = {claim.verdict for claim in claims}, claims[0].is_probe
    if is_probe:
        name = wording.A_PROBE_ON + wording.inside_sentence(name)
    scores = list(map(topic.lead, claims))
    has_lost = any(own.parent and own.parent.value > own.value and own.parent.p < SIGNIFICANT for own in scores)
    weakness, parent = wording.weakness(topic, claims), wording.against_parent(facts, topic, claims)
    is_good = verdicts == {"clearly better"} and not (has_lost or weakness)
    tone = "good" if is_good else "bad" if verdicts <= UNRELIABLE else "doubtful"
    advice = "Do not rely on it." * (tone == "bad" and not is_probe)
    headline = [wording.headline(name, topic, claims), advice, weakness, parent * has_lost]
    details = [topic.describe(claims), parent * (not has_lost)]
    if firsts is not claims and firsts[0].model != facts.parent:
        details.append(wording.against_first(topic, claims, firsts))
    if any(row.trained_on for row in overlaps):
        details.append("Some test sentences were also in its training data, and do not count.")
    if is_probe or firsts[0].is_probe or any(own.parent and own.parent.by_probe for own in scores):
        details.append(_PROBE)
    return Conclusion(tone, " ".join(filter(None, headline)), " ".join(filter(None, details)))


def _name(results: Results, model: str) -> str:
    return wording.THE_MODEL if len(results.models) == 1 else model


def _tested(results: Results, topic: Topic, overlaps: Sequence[Overlap], is_sampled: bool) -> str:
    sizes = {row.part: row.sentences for row in overlaps}
    each = f" in each of {len(sizes)} {topic.parts}" * (len(sizes) > 1)
    text = f"The test has {span(sizes.values())} sentences{each}, from “{overlaps[0].set}”."
    if results.settings.limit:
        text += f" It was limited to {results.settings.limit:,} sentences of each file."
    return text + f" {_MOST_PANELS} {topic.parts} are shown here, from the best to the worst." * is_sampled


def _bars(results: Results, topic: Topic, claims: Sequence[Claim]) -> Iterator[Bars]:
    parents, below = {facts.name: facts.parent for facts in results.models}, dict[str, Bars]()
    for claim in claims:
        scores = [claim.scored.scores[key] for key in topic.metrics]
        label = _name(results, claim.model) + ", with a probe" * claim.is_probe
        yield Bars(label, "model", [own.value for own in scores], [(own.low, own.high) for own in scores])
        if (parent := parents[claim.model]) not in parents:
            label = "The model it was trained from" if len(parents) == 1 else str(parent)
            label += ", with a probe" * any(own.parent and own.parent.by_probe for own in scores)
            below[label] = Bars(label, "parent", [own.parent.value for own in scores if own.parent])
    yield from (bars for bars in below.values() if bars.values)
    floor = claims[-1].scored.floor
    yield Bars(wording.capitalised(floor), "floor", [own.floor.value for own in scores if own.floor])


def _certainty(topic: Topic, claims: Sequence[Claim]) -> str:
    scores, fewest = [topic.lead(claim) for claim in claims], min(claim.scored.sentences for claim in claims)
    if len(scores) == 1:
        expected = f"the score would most likely lie between {scores[0].low:.1f} and {scores[0].high:.1f}"
    else:
        reach = max(max(own.high - own.value, own.value - own.low) for own in scores)
        expected = f"each score would most likely stay within {reach:.1f} points"
    text = (
        f"With many more sentences of the same kind, {expected}. The thin lines show such ranges, which hold 19 times "
        "in 20. A lead that luck could explain counts as none."
    )
    if repeated := [claim.seeds for claim in claims if len(claim.seeds) > 1]:
        kind = "a probe's score" if any(claim.is_probe for claim in claims) else "each score"
        spread = max(max(seeds) - min(seeds) for seeds in repeated)
        text += (
            f" Training involves luck too, so {kind} is the mean of {len(repeated[0])} tries. They differ by up to "
            f"{spread:.1f} points, which the lines do not show."
        )
    if fewest < _SMALL_TEST:
        text += f" A test of {fewest} sentences is small, so treat the result as a first impression."
    return f"{text} On another kind of text, the result may be very different."


def _examples(results: Results, topic: Topic, claim: Claim) -> dict[str, dict[str, str]]:
    where = ", ".join([claim.title, *[claim.model] * (len(results.models) > 1)])
    return {f"{topic.examples[kind]} ({where})": texts for kind, texts in claim.scored.typical.items()}
