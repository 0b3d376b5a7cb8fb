"""Scores in plain sentences, for a reader who does not know the measures."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from mlpt.evaluation.floors import WEAK, WEAK_BLEU, compared
from mlpt.evaluation.rating.summary import REFERENCE, Rating
from mlpt.evaluation.report.tables import grouped
from mlpt.evaluation.results import SIGNIFICANT, ModelFacts, Overlap, Score, Scored, Verdict
from mlpt.text.imported.relatives import english_name

THE_MODEL = "The model"  # in place of its name, where there is only one
A_PROBE_ON = "A probe on "
_NAMED_PARTS = 3
_WRONG_LANGUAGE_SHARE = 10  # in percent, from which it is worth a sentence
_BLEU_GUIDE = {
    10: "the meaning is usually lost",
    WEAK_BLEU: "often only part of the meaning comes through",
    30: "the gist usually comes through, with many mistakes",
    101: "translations can usually be understood, though they still need checking",
}


@dataclass(frozen=True)
class Claim:
    """One model's result in one direction or language."""

    model: str
    part: str  # as results.json names it
    title: str  # in words
    scored: Scored
    is_probe: bool = False
    seeds: Sequence[float] = ()  # the scores of which the leading one is the mean

    @property
    def verdict(self) -> Verdict:
        assert self.scored.verdict  # only version 1 has none, and it gives no claims
        return self.scored.verdict


@dataclass(frozen=True)
class Topic:
    """How to speak of one kind of task."""

    title: str
    parts: str  # what it has several of
    metrics: dict[str, str]  # each with its heading; the first leads
    meaning: str
    examples: dict[str, str]  # the headings of the good one and the bad one
    describe: Callable[[Sequence[Claim]], str]
    weak_below: float = WEAK

    def lead(self, claim: Claim) -> Score:
        return claim.scored.scores[next(iter(self.metrics))]

    def is_weak(self, claim: Claim) -> bool:
        return self.lead(claim).value < self.weak_below


def language(code: str) -> str:
    return english_name(code) or code


def inside_sentence(name: str) -> str:
    """A model's own name keeps its letters."""
    return name[0].lower() + name[1:] if name == THE_MODEL or name.startswith(A_PROBE_ON) else name


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def listing(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def span(values: Iterable[float], digits: int = 0) -> str:
    """One number, or the lowest and the highest."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{value:,.{digits}f}" for value in (ordered[0], ordered[-1])))


def headline(name: str, topic: Topic, claims: Sequence[Claim]) -> str:
    floors = {claim.scored.floor for claim in claims}
    floor = floors.pop() if len(floors) == 1 else "always giving the most frequent answer"
    groups = sorted(grouped(claims, lambda claim: claim.verdict).items(), key=lambda group: -len(group[1]))
    if len(claims) == 1:
        return f"{name} {compared(groups[0][0], floor)}."
    return " ".join(
        f"{capitalised(_where(topic, own, claims))}, "
        + (f"it {compared(verdict, 'that')}." if place else f"{inside_sentence(name)} {compared(verdict, floor)}.")
        for place, (verdict, own) in enumerate(groups)
    )


def weakness(topic: Topic, claims: Sequence[Claim]) -> str:
    """Beating a low floor must not read as being good."""
    weak = [claim for claim in claims if claim.verdict == "clearly better" and topic.is_weak(claim)]
    if len(weak) in (0, len(claims)):
        return "It is still weak." * bool(weak)
    return f"It is still weak {_where(topic, weak, claims)}."


def against_parent(facts: ModelFacts, topic: Topic, claims: Sequence[Claim]) -> str:
    if facts.parent is None:
        return "The model that it was trained from is not at hand, so it is not compared." * bool(facts.parent_problem)
    parent = f"{facts.parent}, the model that it was trained from"
    scores = list(map(topic.lead, claims))
    tests = [
        (claim, own.value - own.parent.value, own.parent.p)
        for claim, own in zip(claims, scores, strict=True)
        if own.parent
    ]
    if not tests:
        return f"It is not compared with {parent}, which could not be scored on this test."
    by_probe = any(own.parent and own.parent.by_probe for own in scores)
    return _against("a probe on " * by_probe + parent, topic, tests, claims)


def against_first(topic: Topic, claims: Sequence[Claim], firsts: Sequence[Claim]) -> str:
    values = {claim.part: topic.lead(claim).value for claim in firsts}
    tests = [
        (claim, own.value - values[claim.part], own.p_first)
        for claim, own in zip(claims, map(topic.lead, claims), strict=True)
        if claim.part in values and own.p_first is not None
    ]
    return _against("a probe on " * firsts[0].is_probe + firsts[0].model, topic, tests, claims) if tests else ""


def overlap_sentences(
    rows: Sequence[Overlap], topic: Topic, name_of: Callable[[str], str], probed: Collection[str]
) -> Iterator[str]:
    """What was left out, and what could not be checked."""
    key = next(iter(topic.metrics))
    for model, own in grouped(rows, lambda row: row.model).items():
        name, leaking = name_of(model), [row for row in own if row.trained_on]
        if leaking:
            counts = f"{span(row.trained_on or 0 for row in leaking)} of the {span(row.sentences for row in leaking)}"
            where = f" in {len(leaking)} of the {len(own)} {topic.parts}" * (len(leaking) < len(own))
            name += " or its probe" * (model in probed)
            yield f"{name} was trained on {counts} test sentences{where}. They are left out of every score here."
            if inflated := [row.scores_with_them[key] for row in leaking if key in row.scores_with_them]:
                yield f"With them it would score {span(inflated, 1)}, which says little about new text."
        elif any(row.left_out for row in own):
            yield f"{name} is scored without the sentences that another model here was trained on."
        elif any(row.trained_on == 0 for row in own):
            yield f"None of the test sentences is in the recorded training data of {inside_sentence(name)}."
    doubts = {_about(name_of(row.model), doubt): None for row in rows for doubt in row.doubts}
    if doubts:
        yield f"{' '.join(doubts)} If that included test sentences, the scores are too high."


def rating_sentences(ratings: Sequence[Rating], name_of: Callable[[str], str]) -> Iterator[str]:
    for (source, target), own in grouped(ratings, lambda row: (row.source, row.target)).items():
        people = "One person" if (raters := max(row.raters for row in own)) == 1 else f"{raters} people"
        sentences = [
            f"{people} graded translations from {language(source)} to {language(target)}, from 1 (wrong) to 5 "
            "(perfect), without being told who made them."
        ]
        for row in own:
            name = REFERENCE.capitalize() if row.model == REFERENCE else name_of(row.model)
            way = f", going through {language(row.through)}," if row.through else ""
            sentences.append(
                f"{name}{way} got {row.mean:.1f} (between {row.low:.1f} and {row.high:.1f}) on {row.rated} sentences, "
                f"and {row.usable:.0f}% of them were graded good or perfect."
            )
        yield " ".join(sentences)


def _about(name: str, doubt: str) -> str:
    named = doubt.replace("This model", name)
    return named if name == THE_MODEL else named.replace("this one", name)


def _against(other: str, topic: Topic, tests: Sequence[tuple[Claim, float, float]], claims: Sequence[Claim]) -> str:
    """`tests` has each claim's lead over the other model, and its p-value."""

    def relation(test: tuple[Claim, float, float]) -> str:
        claim, lead, p = test
        if p >= SIGNIFICANT or claim.verdict == "too few sentences":
            return "not measurably different from"
        return "better than" if lead > 0 else "worse than"

    groups = sorted(grouped(tests, relation).items(), key=lambda group: -len(group[1]))
    clauses = []
    for place, (words, own) in enumerate(groups):
        where = f", {_where(topic, [test[0] for test in own], claims)}" * (len(own) < len(claims))
        clauses.append(f"{words} that model{where[1:]}" if place else f"{words} {other}{where}")
    return f"It is {'. It is '.join(clauses)}."


def _where(topic: Topic, some: Sequence[Claim], claims: Sequence[Claim]) -> str:
    if len(some) == len(claims):
        return f"in all {len(claims)} {topic.parts}" if len(claims) > 2 else f"in both {topic.parts}"
    if len(some) <= _NAMED_PARTS:
        return f"for {listing(claim.title for claim in some)}"
    return f"in {len(some)} of the {len(claims)} {topic.parts}"


def _spans(claims: Sequence[Claim], metric: str, digits: int = 0) -> tuple[str, str]:
    """The model's scores, and the floor's."""
    scores = [claim.scored.scores[metric] for claim in claims]
    return span((own.value for own in scores), digits), span((own.floor.value for own in scores if own.floor), digits)


def _describe_translation(claims: Sequence[Claim]) -> str:
    own, floor = _spans(claims, "bleu", 1)
    text = f"Its wording matches a person's translation with a score of {own} out of 100, and copying scores {floor}."
    scores = [claim.scored.scores for claim in claims]
    guides = {next(words for limit, words in _BLEU_GUIDE.items() if each["bleu"].value < limit) for each in scores}
    # Between close languages copying alone scores high, and the guide would flatter a model that does no more.
    is_fair = all(each.verdict == "clearly better" or TRANSLATION.is_weak(each) for each in claims)
    if len(guides) == 1 and is_fair:
        text += f" As a rough guide, at this level {guides.pop()}."
    if (wrong := max(each["wrong_language"].value for each in scores)) >= _WRONG_LANGUAGE_SHARE:
        text += f" {'Up to' if len(claims) > 1 else 'About'} {wrong:.0f}% of its output is in the wrong language."
    return text


def _describe_entities(claims: Sequence[Claim]) -> str:
    (found, _), (right, _), (words, floor) = (_spans(claims, key) for key in ("recall", "precision", "accuracy"))
    return (
        f"It finds {found} of every 100 names and other entities, and {right} of every 100 that it marks are right. "
        f"It tags {words} of every 100 words correctly, but that says little: marking nothing gets {floor}."
    )


def _out_of_100(metric: str, sentence: str) -> Callable[[Sequence[Claim]], str]:
    return lambda claims: sentence.format(*_spans(claims, metric))


_RIGHT_AND_WRONG = {"good": "A typical right answer", "bad": "A typical mistake"}
_BETTER_AND_WORSE = {"good": "Typical of its better quarter", "bad": "Typical of its worse quarter"}
TRANSLATION = Topic(
    "Translation",
    "directions",
    {"bleu": "Words that match (BLEU)", "chrf_pp": "Letters that match (chrF++)"},
    "Both scores compare the model's output with a person's translation, from 0 (nothing in common) to 100 "
    "(identical). Good translations differ in wording, so even people stay well below 100. Copying earns points for "
    "names and numbers.",
    _BETTER_AND_WORSE,
    _describe_translation,
    WEAK_BLEU,
)
CLASSIFICATION = Topic(
    "Sorting texts into classes",
    "languages",
    {"accuracy": "Right answers out of 100 (accuracy)"},
    "Each text has one correct label. Giving the most frequent label every time needs no model.",
    _RIGHT_AND_WRONG,
    _out_of_100("accuracy", "It labels {} of every 100 texts correctly, where the most frequent label fits {}."),
)
ENTITIES = Topic(
    "Finding names in text",
    "languages",
    {"entity_f1": "Entities found and right (F1)", "accuracy": "Words tagged correctly"},
    "An entity is something like a name or a date, and is right only if all its words and its kind are. The first "
    "score is the one that counts. The second is high even for a useless model, since most words belong to no entity.",
    _BETTER_AND_WORSE,
    _describe_entities,
)
TAGGING = Topic(
    "Tagging words",
    "languages",
    {"accuracy": "Right tags out of 100 (accuracy)"},
    "Each word has one correct tag. Giving the most frequent tag every time needs no model.",
    _BETTER_AND_WORSE,
    _out_of_100("accuracy", "It tags {} of every 100 words correctly, where the most frequent tag fits {}."),
)
RETRIEVAL = Topic(
    "Matching sentences with their translations",
    "directions",
    {"cosine": "Right matches out of 100"},
    "The model is given a sentence, and picks its translation from all the test sentences of the other language.",
    _RIGHT_AND_WRONG,
    _out_of_100("cosine", "It picks the right translation for {} of every 100 sentences, and guessing would for {}."),
)
MASKED_WORDS = Topic(
    "Filling gaps in text",
    "languages",
    {"accuracy": "Right guesses out of 100"},
    "Some words and pieces of words are hidden, and the model guesses them. This shows how well it knows a language.",
    {},
    _out_of_100("accuracy", "It fills {} of every 100 gaps correctly, and the most frequent piece fills {}."),
    0,  # many words fit a gap
)
