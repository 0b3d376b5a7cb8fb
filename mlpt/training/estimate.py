"""What a run will need, worked out without training."""

import sys
from dataclasses import dataclass

import numpy as np
import torch

from mlpt.batching.batch import BatchReader
from mlpt.batching.plan import share_out
from mlpt.batching.streams import Kind
from mlpt.model.transformer import Transformer
from mlpt.training.cost import batch_flops
from mlpt.training.curriculum import Curriculum
from mlpt.training.optimizer import uses_muon

ASSUMED_GPU_FLOPS = 0.3 * 989e12  # 30% of an H100's dense half-precision peak


@dataclass(frozen=True)
class Estimate:
    parameters: int
    optimizer_bytes: int  # float32 masters and moments
    activation_bytes: float  # of a full micro-batch
    tokens: float
    flops: float
    drawn: np.ndarray  # tokens of each language that the run reads
    sizes: np.ndarray  # tokens of each language in the data

    def gpu_bytes(self, stage: int, gpus: int) -> float:
        """In half precision. Stage 1 shards the optimiser's state, 2 also the gradients, 3 also the weights."""
        sharded = self.optimizer_bytes + 2 * self.parameters * (stage - 1)
        return sharded / gpus + 2 * self.parameters * (3 - stage) + self.activation_bytes


def estimate(curriculum: Curriculum, gpus: int) -> Estimate:
    config, vocab_size, planner = curriculum.config, len(curriculum.vocabulary), curriculum.planner
    with torch.device("meta"):
        shapes = {name: tensor.shape for name, tensor in Transformer(config.model, vocab_size).named_parameters()}
    under_muon = sum(shape.numel() for name, shape in shapes.items() if uses_muon(name, shape, config.train))
    reader = BatchReader(curriculum.store, curriculum.vocabulary, config.objectives, torch.device("cpu"))
    languages = len(curriculum.vocabulary.languages)
    drawn, tokens, flops = np.zeros(languages), 0.0, 0.0
    for stage in curriculum.stages:
        step = stage[len(stage) // 2]
        needs = curriculum.needs(step)
        plan, _ = planner.plan(step, needs.kinds, planner.first_cursors())
        batch = reader.read(plan, share_out(plan, 0, 1, sys.maxsize)[0], needs)
        batch.views = {view: forced.inputs for view, forced in batch.forced.items()} | batch.views  # synthetic sources
        tokens += len(stage) * sum(examples.tokens.sum() for examples in plan.values())
        flops += len(stage) * batch_flops(config.model, vocab_size, batch)
        for kind, budget in planner.budgets(plan).items():
            pieces = len(stage) * plan[kind].lengths.sum(0)
            for side, codes in enumerate(curriculum.streams[kind].languages.T):
                drawn += pieces[side] * np.bincount(codes, planner.token_shares(kind, step, budget), languages)
    stored = np.zeros(languages)
    for shard in curriculum.store.split("train").values():
        for column in shard.columns:
            stored[curriculum.vocabulary.language_index(column.language)] += column.tokens

    model, train = config.model, config.train
    layer_values = 10 * model.width + 4 * model.ffn_width
    # The contrastive objective sends a target through both stacks.
    has_pairs = any(Kind.PAIRS in curriculum.needs(stage.start).kinds for stage in curriculum.stages)
    layers = model.encoder_layers + has_pairs * model.decoder_layers * 0.75
    per_token = layers * model.width + layer_values if train.activation_checkpointing else layers * layer_values
    loss_bytes = vocab_size * (2 * 4 * model.width + 6 * 1024)
    activation_bytes = 2 * per_token * min(train.micro_batch_tokens, train.batch_tokens / gpus) + loss_bytes
    parameters = sum(shape.numel() for shape in shapes.values())
    return Estimate(parameters, 12 * parameters - 4 * under_muon, activation_bytes, tokens, flops, drawn, stored)
