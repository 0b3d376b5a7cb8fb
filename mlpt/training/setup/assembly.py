"""Puts together what the engine trains: the model, with its parent's weights and its adapters, and the objectives."""

from mlpt.model.growth import inherit
from mlpt.model.transformer import Transformer
from mlpt.objectives.mixture import Mixture
from mlpt.training.adaptation import adapt
from mlpt.training.distributed.world import World
from mlpt.training.setup.opening import Opened


def build_mixture(opened: Opened, world: World) -> Mixture:
    config = opened.description.config
    transformer = Transformer(config.model, len(opened.curriculum.vocabulary))
    for stack in filter(None, (transformer.encoder, transformer.decoder)):
        stack.recompute_activations = config.train.activation_checkpointing
    adapt(transformer, config.train, inherit(transformer, opened.parent.transformer) if opened.parent else set())
    return Mixture(transformer, opened.curriculum.objectives, world.sum)
