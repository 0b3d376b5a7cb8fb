"""What a run will need, worked out without training."""

import sys
from dataclasses import dataclass

import numpy as np
import torch

from mlpt.data.batching.plan import share_out
from mlpt.model.transformer import PIECE_TENSORS, outline
from mlpt.training.curriculum import Curriculum
from mlpt.training.monitoring.cost import batch_flops
from mlpt.training.optimizer import MOMENTS, rule_of
from mlpt.training.used_pieces import scored_count, trained_ids

SHARE_OF_PEAK = 0.25  # of the maker's figure, which useful arithmetic came to on an H100: see docs/results.md


@dataclass(frozen=True)
class Estimate:
    parameters: int
    scored_pieces: int  # by the loss
    checkpoint_bytes: int
    tokens: float
    flops: float
    drawn: np.ndarray  # tokens of each language that the run reads
    sizes: np.ndarray  # tokens of each language in the data


def estimate(curriculum: Curriculum) -> Estimate:
    config, vocab_size, planner = curriculum.config, len(curriculum.vocabulary), curriculum.planner
    shapes = {name: tensor.shape for name, tensor in outline(config.model, vocab_size).named_parameters()}
    used = vocab_size if (pieces_U := trained_ids(curriculum)) is None else len(pieces_U)
    scored = scored_count(used, vocab_size)
    reader, languages = curriculum.reader(torch.device("cpu")), len(curriculum.vocabulary.languages)
    drawn, tokens, flops = np.zeros(languages), 0.0, 0.0
    for stage in curriculum.stages:
        step = stage[len(stage) // 2]
        needs = curriculum.needs(step)
        plan, _ = planner.plan(step, needs.kinds, planner.first_cursors())
        batch = reader.read(plan, share_out(plan, 0, 1, sys.maxsize)[0], needs)
        tokens += len(stage) * sum(examples.tokens.sum() for examples in plan.values())
        flops += len(stage) * batch_flops(config.model, scored, batch)
        for kind in plan:
            pieces = len(stage) * plan[kind].lengths.sum(0)
            for side, codes in enumerate(curriculum.streams[kind].languages.T):
                drawn += pieces[side] * np.bincount(codes, planner.token_shares(kind, step, plan), languages)
    stored = np.zeros(languages)
    for shard in curriculum.store.split("train").values():
        for column in shard.columns:
            stored[curriculum.vocabulary.language_index(column.language)] += column.tokens

    parameters = sum(shape.numel() for shape in shapes.values())
    stored_values = 0
    for name, shape in shapes.items():
        copies = 1 + bool(config.train.average) + len(MOMENTS[rule_of(name, shape, config.train)])
        stored_values += copies * (used * shape[1:].numel() if name in PIECE_TENSORS else shape.numel())
    return Estimate(parameters, scored, 4 * stored_values, tokens, flops, drawn, stored)
