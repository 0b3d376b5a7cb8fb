"""A random translator whose sentences end when a test needs them to."""

from mlpt.model.stored import Model
from tests.toy import toy_transformer, toy_vocabulary


def toy_translator(ends: bool) -> Model:
    """It writes one piece, or it goes on to the limit: a constant channel of the final states gives </s> its logit."""
    transformer = toy_transformer(norm="layer", bias=True, max_length=16).eval().requires_grad_(False)
    vocabulary, norm = toy_vocabulary(), transformer.decoder.final_norm
    norm.weight[0], norm.bias[0] = 0, 100 if ends else -100
    transformer.embedding[:, 0] = 0
    transformer.embedding[vocabulary.eos, 0] = 1
    return Model(transformer, vocabulary, ("de", "fr"))
