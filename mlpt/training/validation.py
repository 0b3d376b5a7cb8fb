"""Loss by language, BLEU by direction and the scores of a task head, on a fixed sample of the validation data.

Each rank works alone on a whole copy of the model, and the ranks meet once at the end. So no ZeRO stage can hang on
ranks that have different numbers of examples, or that decode to different lengths.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from mlpt.data.batching.plan import Plan, share_out
from mlpt.data.batching.shuffle import mix, shuffled_rows
from mlpt.data.batching.streams import PAIRS, Examples, Kind, Streams
from mlpt.data.labelled.encoding import decoded_row
from mlpt.evaluation.metrics.classification import entity_f1, tag_accuracy
from mlpt.evaluation.metrics.translation import bleu
from mlpt.inference.prediction import best_labels, label_logits, tags_entities
from mlpt.inference.translation.translator import Translator
from mlpt.model.stored import Model
from mlpt.objectives.base import BY_LANGUAGE
from mlpt.objectives.mixture import Mixture, Objectives, Update, needs_of
from mlpt.objectives.task import LABELLED
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World

_SAMPLES = 8
_TIE_BREAK = 1e-6


@dataclass(frozen=True)
class Validation:
    scores: dict[str, float]
    samples: dict[str, tuple[str, str, str]]  # direction -> source, translation, reference
    criterion: float | None  # lower is better


class Translated(NamedTuple):
    sources: list[str]
    hypotheses: list[str]
    references: list[str]


class _Answer(NamedTuple):
    """For one labelled example, with an entry for its text or for each of its words."""

    language: str
    predicted: list[str]
    gold: list[str]
    losses: list[float]


class Validator:
    def __init__(self, curriculum: Curriculum, world: World, alive: Callable[[], None], replayed: bool = False) -> None:
        """It measures the run's own data, or only the replayed data."""
        self._replayed = replayed
        self._curriculum, self._world, self._alive = curriculum, world, alive
        self._config, self._languages = curriculum.config.valid, curriculum.vocabulary.languages
        self._reader = curriculum.reader(world.device)
        self.plan: Plan = {}
        measured = (name for name, each in curriculum.objectives.items() if each.validates or each.trains_label_head)
        for kind in sorted({PAIRS, *needs_of(curriculum.objectives, measured).kinds}):
            streams = kind.open(curriculum.store, "valid", curriculum.vocabulary)
            if len(streams) and len(examples := self._sample(streams, kind)):
                self.plan[kind] = examples

    def _sample(self, streams: Streams, kind: Kind) -> Examples:
        """The same examples, with the same masks, at every validation of any run."""
        groups = defaultdict(list)
        for stream, languages in enumerate(streams.languages.tolist()):
            if streams.replayed[stream] == self._replayed:
                groups[tuple(languages)].append(stream)
        drawn, positions = [np.empty(0, int)], [np.empty(0, int)]
        for group in self._directions(list(groups)) if kind == PAIRS else groups:
            for stream in groups[group]:
                count = min(streams.rows[stream], -(-self._config.sentences // len(groups[group])))
                drawn.append(np.full(count, stream))
                positions.append(np.arange(count))
        chosen, order = np.concatenate(drawn), np.concatenate(positions)
        rows = shuffled_rows(order, streams.rows[chosen], mix(chosen, 0))
        max_length = self._curriculum.config.model.max_length
        examples, readable = streams.examples(chosen, rows, mix(mix(chosen, 0), rows), max_length)
        return examples[np.flatnonzero(readable)]

    def _directions(self, offered: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """At most valid.directions: each trained target in turn, from its largest sources first."""
        pairs = self._curriculum.streams[PAIRS]
        sizes, targets = pairs.language_sizes, set(pairs.languages[:, -1].tolist())
        turns, seen = {}, Counter[int]()
        for source, target in sorted(offered, key=lambda pair: (-sizes[pair[0]], -sizes[pair[1]])):
            if target in targets:
                turns[source, target] = seen[target]
                seen[target] += 1
        return list(sorted(turns, key=turns.__getitem__)[: self._config.directions])

    @torch.no_grad()
    def run(self, model: Model, step: int) -> Validation:
        """At step 0, every objective of the run but a task is measured; later, those of the step's stage."""
        curriculum = self._curriculum
        names = curriculum.weights(step) if step else curriculum.objectives
        objectives = {
            name: objective
            for name, objective in curriculum.objectives.items()
            if name in names and objective.validates and objective.needs().kinds <= self.plan.keys()
        }
        scores = self._losses(Mixture(model.transformer, objectives, self._world.sum), objectives)
        trains_head = any(curriculum.objectives[name].trains_label_head for name in names)
        if step and trains_head:  # before the first update, a new head only guesses
            scores |= self._task_scores(model)
        translated = self._translate(model)
        scores |= _with_mean("bleu", {direction: score for direction, (score, _) in sorted(translated.items())})
        weighted = [
            objective.config.weight * scores[key]
            for name, objective in curriculum.objectives.items()
            if (key := f"loss/{name}") in scores
        ]
        if weighted:
            scores["loss"] = sum(weighted)
        shown = sorted(translated.items())[:: -(-len(translated) // _SAMPLES) or 1]
        samples = {direction: (sources[0], found[0], wanted[0]) for direction, (_, (sources, found, wanted)) in shown}
        return Validation(scores, samples, self._criterion(scores))

    def _criterion(self, scores: dict[str, float]) -> float | None:
        if self._config.metric == "task" and "loss/task" in scores:  # among equal scores, the loss decides
            return _TIE_BREAK * scores["loss/task"] - scores.get("f1/task", scores["accuracy/task"])
        return -scores["bleu"] if self._config.metric == "bleu" and "bleu" in scores else scores.get("loss")

    def bleu(self, model: Model) -> dict[str, float]:
        return {direction: score for direction, (score, _) in self._translate(model).items()}

    def translations(self, model: Model) -> dict[str, Translated]:
        """Greedy ones, by direction. All ranks must call this."""
        return {direction: texts for direction, (_, texts) in self._translate(model).items()}

    def labels(self, model: Model) -> tuple[list[list[str]], list[list[str]]] | None:
        """The head's labels for each example, and the right ones. All ranks must call this."""
        if not (answers := self._answers(model)):
            return None
        return [answer.predicted for answer in answers], [answer.gold for answer in answers]

    def _task_scores(self, model: Model) -> dict[str, float]:
        if not (answers := self._answers(model)):
            return {}
        losses: dict[str, list[float]] = defaultdict(list)
        for answer in answers:
            losses[answer.language] += answer.losses
        scores = _with_mean("loss/task", {language: sum(own) / len(own) for language, own in losses.items()})
        labels = [answer.predicted for answer in answers], [answer.gold for answer in answers]
        scores["accuracy/task"] = tag_accuracy(*labels) / 100
        return scores | ({"f1/task": entity_f1(*labels) / 100} if tags_entities(model.transformer.config) else {})

    def _answers(self, model: Model) -> list[_Answer]:
        """As `predict` gives them. The ranks share the examples out."""
        if LABELLED not in self.plan or not (config := model.transformer.config).labels:
            return []
        examples, answers = self.plan[LABELLED][self._world.rank :: self._world.size], []
        for index in np.unique(examples.languages):
            own, language = examples[np.flatnonzero(examples.languages[:, 0] == index)], self._languages[index]
            rows = zip(self._reader.pieces(own, 0), self._reader.pieces(own, 1), strict=True)
            texts, golds = zip(*(decoded_row(ids, stored, model) for ids, stored in rows), strict=True)
            logits_AC = label_logits(model, texts, language)
            losses_A = F.cross_entropy(logits_AC, torch.from_numpy(np.concatenate(golds)), reduction="none")
            parts = best_labels(logits_AC, texts, config), golds, losses_A.split([*map(len, golds)])
            for predicted, gold, losses in zip(*parts, strict=True):
                answers.append(_Answer(language, predicted, [config.labels[at] for at in gold], losses.tolist()))
            self._alive()
        return [answer for part in self._world.gather(answers) for answer in part]

    def _losses(self, mixture: Mixture, objectives: Objectives) -> dict[str, float]:
        train, needs = self._curriculum.config.train, needs_of(objectives, objectives)
        plan = {kind: examples for kind, examples in self.plan.items() if kind in needs.kinds}
        update = Update(plan, dict.fromkeys(objectives, 1.0), [], [0])
        tokens = min(self._curriculum.micro_batch_tokens, max(4096, train.batch_tokens))
        for dealt in share_out(plan, self._world.rank, self._world.size, tokens) if plan else ():
            update.batches = [self._reader.read(plan, dealt, needs)]
            mixture(update, 0)
            self._alive()
        scores: dict[str, float] = {}
        for (name, key), tally in update.tallies.items():
            sums, counts = np.sum(self._world.gather(tally.cpu().numpy()), 0, dtype=float)
            if key == BY_LANGUAGE:
                losses = {self._languages[index]: sums[index] / counts[index] for index in counts.nonzero()[0]}
                scores |= _with_mean(f"loss/{name}", losses)
            else:
                scores[f"{key}/{name}"] = sums / counts
        return {key: float(value) for key, value in scores.items()}

    def _translate(self, model: Model) -> dict[str, tuple[float, Translated]]:
        """Greedy BLEU and the texts of each direction. The ranks share the directions out."""
        if PAIRS not in self.plan:
            return {}
        examples, vocabulary, found = self.plan[PAIRS], model.vocabulary, {}
        directions = [
            pair for pair in np.unique(examples.languages, axis=0) if self._languages[pair[1]] in model.target_languages
        ]
        own = directions[self._world.rank :: self._world.size] if self._config.bleu_sentences else []
        translator = Translator(model, beam=1) if own else None
        for pair in own:
            assert translator is not None
            source, target = (self._languages[index] for index in pair)
            chosen = examples[np.flatnonzero((examples.languages == pair).all(1))[: self._config.bleu_sentences]]
            sources, references = ([ids.tolist() for ids in self._reader.pieces(chosen, side)] for side in (0, 1))
            source_tags, tags = vocabulary.tag_ids[chosen.languages].T.tolist()
            outputs = translator.translate_ids(sources, tags, source_tags=source_tags)
            given, written, wanted = (list(map(vocabulary.decode, ids)) for ids in (sources, outputs, references))
            found[f"{source}-{target}"] = bleu(written, wanted, target), Translated(given, written, wanted)
            self._alive()
        return {direction: entry for part in self._world.gather(found) for direction, entry in part.items()}


def _with_mean(name: str, values: dict[str, float]) -> dict[str, float]:
    """Each language or direction counts the same in the mean, however much text it has."""
    mean = {name: sum(values.values()) / len(values)} if values else {}
    return mean | {f"{name}/{key}": value for key, value in values.items()}
