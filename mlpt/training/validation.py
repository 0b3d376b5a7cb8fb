"""Loss by language and BLEU by direction, on a fixed sample of the validation data.

Each rank works alone on a whole copy of the model, and the ranks meet once at the end. So no ZeRO stage can hang on
ranks that have different numbers of examples, or that decode to different lengths.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from mlpt.batching.plan import Plan, share_out
from mlpt.batching.shuffle import mix, shuffled_rows
from mlpt.batching.streams import Examples, Kind, Streams
from mlpt.evaluation.metrics import score
from mlpt.inference.translator import Translator
from mlpt.model.stored import Model
from mlpt.objectives.base import BY_LANGUAGE
from mlpt.objectives.mixture import Mixture, Update
from mlpt.training.curriculum import Curriculum
from mlpt.training.world import World

_SAMPLES = 8


@dataclass(frozen=True)
class Validation:
    scores: dict[str, float]
    samples: dict[str, tuple[str, str, str]]  # direction -> source, translation, reference
    criterion: float | None  # lower is better


class Validator:
    def __init__(self, curriculum: Curriculum, world: World, alive: Callable[[], None]) -> None:
        self._curriculum, self._world, self._alive = curriculum, world, alive
        self._config, self._languages = curriculum.config.valid, curriculum.vocabulary.languages
        self._reader = curriculum.reader(world)
        self._plan: Plan = {}
        for kind in Kind:
            streams = Streams(curriculum.store, "valid", kind, curriculum.vocabulary)
            if len(streams) and len(examples := self._sample(streams, kind)):
                self._plan[kind] = examples

    def _sample(self, streams: Streams, kind: Kind) -> Examples:
        """The same examples, with the same masks, at every validation of any run."""
        groups = defaultdict(list)
        for stream, languages in enumerate(streams.languages.tolist()):
            groups[tuple(languages)].append(stream)
        drawn, positions = [np.empty(0, int)], [np.empty(0, int)]
        for group in self._directions(list(groups)) if kind is Kind.PAIRS else groups:
            for stream in groups[group]:
                count = min(streams.rows[stream], -(-self._config.sentences // len(groups[group])))
                drawn.append(np.full(count, stream))
                positions.append(np.arange(count))
        chosen, order = np.concatenate(drawn), np.concatenate(positions)
        rows = shuffled_rows(order, streams.rows[chosen], mix(chosen, 0))
        examples = streams.examples(chosen, rows, mix(mix(chosen, 0), rows))
        return examples[np.flatnonzero(examples.readable(self._curriculum.config.model.max_length))]

    def _directions(self, offered: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """At most valid.directions: each trained target in turn, from its largest sources first."""
        pairs = self._curriculum.streams[Kind.PAIRS]
        sizes, targets = pairs.language_sizes, set(pairs.languages[:, -1].tolist())
        turns, seen = {}, Counter[int]()
        for source, target in sorted(offered, key=lambda pair: (-sizes[pair[0]], -sizes[pair[1]])):
            if target in targets:
                turns[source, target] = seen[target]
                seen[target] += 1
        return list(sorted(turns, key=turns.__getitem__)[: self._config.directions])

    @torch.no_grad()
    def run(self, model: Model, step: int) -> Validation:
        """At step 0, every objective of the run is measured; later, those of the step's stage."""
        curriculum = self._curriculum
        names = curriculum.weights(step) if step else curriculum.objectives
        objectives = {
            name: objective
            for name, objective in curriculum.objectives.items()
            if name in names and objective.validates and objective.kinds() <= self._plan.keys()
        }
        plan = {kind: self._plan[kind] for objective in objectives.values() for kind in objective.kinds()}
        tallies = {name: np.zeros((2, len(self._languages))) for name in objectives}
        mixture = Mixture(model.transformer, objectives, self._world.sum)
        tokens = min(curriculum.config.train.micro_batch_tokens, max(4096, curriculum.config.train.batch_tokens))
        for dealt in share_out(plan, self._world.rank, self._world.size, tokens) if plan else ():
            update = Update(plan, dict.fromkeys(objectives, 1.0), [self._reader.read(plan, dealt)], [0])
            mixture(update, 0)
            for name in objectives:
                tallies[name] += update.tallies[name, BY_LANGUAGE].cpu().numpy()
            self._alive()
        gathered = self._world.gather((tallies, self._translate(model) if Kind.PAIRS in plan else {}))

        scores: dict[str, float] = {}
        for name in objectives:
            sums, counts = np.sum([part[name] for part, _ in gathered], 0)
            losses = {self._languages[index]: float(sums[index] / counts[index]) for index in counts.nonzero()[0]}
            scores |= _with_mean(f"loss/{name}", losses)
        translated = {direction: found for _, part in gathered for direction, found in part.items()}
        scores |= _with_mean("bleu", {direction: bleu for direction, (bleu, _) in sorted(translated.items())})
        weighted = [
            objective.config.weight * scores[key]
            for name, objective in objectives.items()
            if (key := f"loss/{name}") in scores
        ]
        if weighted:
            scores["loss"] = sum(weighted)
        criterion = -scores["bleu"] if self._config.metric == "bleu" and "bleu" in scores else scores.get("loss")
        shown = sorted(translated)[:: -(-len(translated) // _SAMPLES) or 1]
        return Validation(scores, {direction: translated[direction][1] for direction in shown}, criterion)

    def _translate(self, model: Model) -> dict[str, tuple[float, tuple[str, str, str]]]:
        """Greedy BLEU and one sample, for this rank's share of the directions."""
        examples, vocabulary, found = self._plan[Kind.PAIRS], model.vocabulary, {}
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
            outputs = translator.translate_ids(sources, [vocabulary.tag(target)] * len(sources))
            hypotheses, wanted = (list(map(vocabulary.decode, ids)) for ids in (outputs, references))
            sample = vocabulary.decode(sources[0]), hypotheses[0], wanted[0]
            found[f"{source}-{target}"] = float(score(hypotheses, wanted, target)["bleu"]), sample
            self._alive()
        return found


def _with_mean(name: str, values: dict[str, float]) -> dict[str, float]:
    """Each language or direction counts the same in the mean, however much text it has."""
    mean = {name: sum(values.values()) / len(values)} if values else {}
    return mean | {f"{name}/{key}": value for key, value in values.items()}
