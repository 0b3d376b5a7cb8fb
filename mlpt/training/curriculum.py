"""What a run trains on: the objectives that its data allows, and each update in turn."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from mlpt.config import Config
from mlpt.data.batching.batch import BatchReader, Needs
from mlpt.data.batching.plan import Cursors, Planner, share_out
from mlpt.data.batching.streams import MONO, PAIRS, Kind
from mlpt.data.store import Role, Store
from mlpt.hardware import work_on
from mlpt.model.config import ModelConfig
from mlpt.model.stored import Model
from mlpt.objectives.base import Setup, UnsuitedError
from mlpt.objectives.mixture import OBJECTIVES, Objectives, Update, needs_of, weights_at
from mlpt.objectives.word_by_word import ROUGH
from mlpt.support.errors import UserError
from mlpt.text.tokenizer import Tokenizer
from mlpt.training.distributed.world import World


class Curriculum:
    def __init__(self, config: Config, store: Store, vocabulary: Tokenizer, teacher: Model | None = None) -> None:
        self.config, self.store, self.vocabulary, self.teacher = config, store, vocabulary, teacher
        setup = Setup(config.model, dict(config.objectives), store, vocabulary, teacher)
        self.micro_batch_tokens = config.train.micro_batch_tokens  # a job lowers it to fit its GPUs
        self.notes: list[str] = []
        if not store.split("train"):
            raise UserError(f"{store.folder} holds no training text. Prepare it with --mono or --parallel.")
        self.objectives = self._choose_objectives(setup)
        kinds = {MONO, PAIRS, *needs_of(self.objectives, self.objectives).kinds}
        self.streams = {kind: setup.streams(kind) for kind in sorted(kinds)}
        # The shares of the run at which a stage starts or ends.
        self.edges = {
            0,
            1,
            *(edge for each in self.objectives.values() for edge in (each.config.start, each.config.stop)),
        }
        self.set_length(config.train.steps)
        self._check_own_text_is_read()
        if config.model.labels and not self.has_sound_head(config.train.steps):
            self.notes.append(
                "The encoder trains without the task head, so this model will not have it. "
                "To keep a head, train it to the end with --task."
            )
        if taught := max(objective.taught_length for objective in self.objectives.values()):
            length = self.model_config(config.train.steps).max_length
            self.notes.append(f"Passages have up to {taught:,} tokens, and the model will read {length:,} in one pass.")
        paired = self.streams[PAIRS].shards if self.steps_by_kind[PAIRS] else ()
        longest = max((store.shards[index].longest for index in paired), default=0)
        tokens = longest + max(vocabulary.source_frame.count, vocabulary.target_frame.count)
        if tokens > config.model.max_length:
            self.notes.append(f"Pairs with a side over model.max_length are skipped; the longest has {tokens} tokens.")

    def _choose_objectives(self, setup: Setup) -> Objectives:
        chosen = {}
        for name, objective in OBJECTIVES.items():
            if (settings := setup.settings[name]).weight:
                try:
                    setup.check((made := objective(settings, setup)).needs())
                    chosen[name] = made
                except UnsuitedError as reason:
                    if settings.is_essential:
                        raise UserError(f"The {name} objective cannot train: {reason}.") from None
                    self.notes.append(f"The {name} objective is off: {reason}.")
        return chosen

    def _check_own_text_is_read(self) -> None:
        kinds = needs_of(self.objectives, self.objectives).kinds
        read = {shard for kind in kinds for shard in self.streams[kind].shards}
        own = {index for index in self.store.split("train") if self.store.roles[index] is not Role.REPLAY}
        if unread := sorted({code for index in own - read for code in self.store.shards[index].languages}):
            message = (
                f"No objective reads your text in {' '.join(unread)}. "
                "Add its pairs with --parallel, or set objectives.denoising.weight=1 or objectives.mlm.weight=1."
            )
            if not own & read:
                raise UserError(message)
            self.notes.append(message)

    def set_length(self, steps: int) -> None:
        """Lay out the stages, which are the runs of steps in which the same objectives are on."""
        train = self.config.train.model_copy(update={"steps": steps})
        self.config = config = self.config.model_copy(update={"train": train})
        self.stages = [range(*span) for span in pairwise(sorted({round(edge * steps) + 1 for edge in self.edges}))]
        self.steps_by_kind = Counter[Kind]()
        for stage in self.stages:
            if not self.weights(stage.start):
                remedy = "Give one a weight and a span that covers it, as in objectives.mlm.weight=1."
                raise UserError(" ".join([f"No objective is on at step {stage.start}.", *self.notes, remedy]))
            self.steps_by_kind.update(dict.fromkeys(self.needs(stage.start).kinds, len(stage)))
        self.planner = Planner(self.streams, self.steps_by_kind, config.sampling, train, config.model.max_length)

    def weights(self, step: int) -> dict[str, float]:
        return weights_at(self.objectives, step, self.config.train.steps)

    def needs(self, step: int) -> Needs:
        return needs_of(self.objectives, self.weights(step))

    def _trained_by(self, step: int) -> set[str]:
        return {name for stage in self.stages if stage.start <= step for name in self.weights(stage.start)}

    def target_languages(self, step: int) -> set[str]:
        """The languages that the decoder has been taught to write by this step."""
        decoded = needs_of(self.objectives, self._trained_by(step)).decoded
        kinds = {view.kind for view in decoded} & {PAIRS, ROUGH}
        return {self.vocabulary.languages[index] for kind in kinds for index in self.streams[kind].languages[:, 1]}

    def model_config(self, step: int) -> ModelConfig:
        """Of the model after this step, whose context is as long as it has been taught."""
        shape, taught = self.config.model, (self.objectives[name].taught_length for name in self._trained_by(step))
        return shape.model_copy(update={"max_length": max([shape.max_length, *taught])})

    def has_sound_head(self, step: int) -> bool:
        """Whether the task head has learned from the encoder as it is after this step."""
        own = {name for name, objective in self.objectives.items() if objective.trains_label_head}
        if own & self.weights(step).keys():
            return True
        is_to_come = own and not own & self._trained_by(step)
        return {"embedding", "encoder"} <= {*self.config.train.freeze} and not is_to_come

    def reader(self, device: torch.device) -> BatchReader:
        return BatchReader(self.store, self.vocabulary, device, self.config.model.max_length)

    def update(self, step: int, cursors: Cursors, world: World) -> tuple[Update, Cursors]:
        """This rank's part of a step, and the cursors after it."""
        needs, reader = self.needs(step), self.reader(world.device)
        plan, cursors = self.planner.plan(step, needs.kinds, cursors)
        hands = share_out(plan, world.rank, world.size, self.micro_batch_tokens)
        seeds = np.random.SeedSequence([self.config.train.seed, step, world.rank]).generate_state(len(hands))
        batches = [reader.read(plan, dealt, needs) for dealt in hands]
        update = Update(plan, self._steadied_weights(step, needs.kinds), batches, seeds.tolist())
        update.study(self.objectives)
        return update, cursors

    def _steadied_weights(self, step: int, kinds: set[Kind]) -> dict[str, float]:
        """A mean over fewer tokens is noisier, by the root of their number, and must not drown the other objectives."""
        weights = self.weights(step)
        budgets = self.planner.budgets(kinds), self.planner.wanted_budgets(kinds)
        for name in weights:
            read = self.objectives[name].needs().kinds
            given, wanted = (sum(tokens for kind, tokens in each.items() if kind in read) for each in budgets)
            weights[name] *= min(1.0, given / wanted) ** 0.5
        return weights

    def updates(self, first_step: int, cursors: Cursors, world: World) -> Iterator[tuple[int, Update, Cursors]]:
        """Each step's update with the cursors after it. The next one is planned and read while this one trains."""
        with ThreadPoolExecutor(1, initializer=partial(work_on, world.device)) as background:
            # From a copy, since the run's length may change meanwhile, and all ranks must plan alike.
            upcoming, step = background.submit(copy(self).update, first_step, cursors, world), first_step
            while step <= self.config.train.steps:
                began = time.monotonic()
                update, cursors = upcoming.result()
                if step < self.config.train.steps:
                    upcoming = background.submit(copy(self).update, step + 1, cursors, world)
                update.waited_seconds = time.monotonic() - began
                yield step, update, cursors
                step += 1
