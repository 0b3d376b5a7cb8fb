"""BERT, and with it multilingual BERT and MiniLM."""

import torch

from mlpt.interop.families.family import COMMON_SETTINGS, Family, Labeller, Weights
from mlpt.model.config import ModelConfig


def _with_pooler(weights: Weights, config: ModelConfig) -> Weights:
    """Only a classifier has one in mlpt. Without this one, transformers would draw one at random and warn of it."""
    pooler = {"pooler.dense.weight": torch.eye(config.width), "pooler.dense.bias": torch.zeros(config.width)}
    return weights if config.labels else weights | pooler


BERT = Family(
    title="BERT",
    architecture="BertModel",
    prefix="bert.",
    block={"norm": "layer", "norm_first": False, "gated": False, "bias": True}
    | {"positions": "learned", "scale_embeddings": False, "embedding_norm": True},
    settings=COMMON_SETTINGS
    | {"norm_eps": "layer_norm_eps", "segments": "type_vocab_size", "dropout": "hidden_dropout_prob"},
    tensors={
        "embedding": "embeddings.word_embeddings.weight",
        "encoder.position_embedding": "embeddings.position_embeddings",
        "encoder.segment_embedding": "embeddings.token_type_embeddings",
        "encoder.input_norm": "embeddings.LayerNorm",
        "encoder.layers.{}.self_attention.query": "encoder.layer.{}.attention.self.query",
        "encoder.layers.{}.self_attention.key": "encoder.layer.{}.attention.self.key",
        "encoder.layers.{}.self_attention.value": "encoder.layer.{}.attention.self.value",
        "encoder.layers.{}.self_attention.output": "encoder.layer.{}.attention.output.dense",
        "encoder.layers.{}.self_attention_norm": "encoder.layer.{}.attention.output.LayerNorm",
        "encoder.layers.{}.ffn.up": "encoder.layer.{}.intermediate.dense",
        "encoder.layers.{}.ffn.output": "encoder.layer.{}.output.dense",
        "encoder.layers.{}.ffn_norm": "encoder.layer.{}.output.LayerNorm",
        "label_head.transform.dense": "pooler.dense",
    },
    head={
        "mlm_transform.dense": "cls.predictions.transform.dense",
        "mlm_transform.norm": "cls.predictions.transform.LayerNorm",
        "mlm_bias": "cls.predictions.decoder.bias",
        "output_embedding": "cls.predictions.decoder.weight",
    },
    classifier=Labeller("BertForSequenceClassification", "tanh", {"label_head": "classifier"}),
    tagger=Labeller("BertForTokenClassification", "none", {"label_head": "classifier"}),
    copies={"cls.predictions.decoder.bias": ("cls.predictions.bias",)},
    implied=lambda config: {"position_embedding_type": "absolute", "is_decoder": False},
    rebuilds_tokenizer=True,
    on_export=_with_pooler,
)
