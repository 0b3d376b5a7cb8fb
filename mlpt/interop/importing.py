"""Puts a model of `transformers` on mlpt's own layers."""

from pathlib import Path
from typing import Any

from torch import Tensor

from mlpt.interop.hub import hub_config, hub_model, hub_tokenizer
from mlpt.interop.imported_vocabulary import completed, vocabulary_of
from mlpt.model.config import ModelConfig
from mlpt.model.layers import ACTIVATIONS
from mlpt.model.stored import Model, transformer_from
from mlpt.model.vocabulary_change import change_vocabulary
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.text.vocabulary import Vocabulary

# Their names for our tensors.
_STACK = {
    "embeddings.position_embeddings": "encoder.position_embedding",
    "embeddings.token_type_embeddings": "encoder.segment_embedding",
    "embeddings.LayerNorm": "encoder.input_norm",
}
BERT_LAYER = {
    "attention.self.query": "self_attention.query",
    "attention.self.key": "self_attention.key",
    "attention.self.value": "self_attention.value",
    "attention.output.dense": "self_attention.output",
    "attention.output.LayerNorm": "self_attention_norm",
    "intermediate.dense": "ffn.up",
    "output.dense": "ffn.output",
    "output.LayerNorm": "ffn_norm",
}
_HEADS = {  # the dense layer, its norm and the output projection
    "xlm-roberta": ("lm_head.dense", "lm_head.layer_norm", "lm_head"),
    "bert": ("cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions"),
}


def import_model(name: str, device: str) -> Model:
    vocabulary, (theirs, has_head) = _their_vocabulary(name), hub_model(name)
    config = theirs.config
    if len(vocabulary) > config.vocab_size:
        raise UserError(f"The tokeniser of {name} is not that of its weights. Save the two together.")
    has_head = has_head and config.tie_word_embeddings
    if not has_head:
        say(f"{name} has no masked-language head on its embeddings, so only the encoder is imported.")
    shape, weights = _shape(config, has_head), _weights(theirs, len(vocabulary), has_head)
    model = Model(transformer_from(shape, len(vocabulary), weights).to(device), vocabulary, masked_only=has_head)
    return change_vocabulary(model, completed(vocabulary))


def imported_vocabulary(spec: str | Path) -> Vocabulary:
    """That of `import_model` for an `hf:NAME`, without fetching the weights."""
    return completed(_their_vocabulary(str(spec)))


def _their_vocabulary(name: str) -> Vocabulary:
    _check(name, hub_config(name))
    return vocabulary_of(hub_tokenizer(name))


def _check(name: str, config: Any) -> None:
    if config.model_type not in _HEADS:
        raise UserError(f"{name} is a {config.model_type} model. mlpt imports these kinds: {', '.join(_HEADS)}.")
    supported: dict[str, list]
    supported = {"hidden_act": list(ACTIVATIONS), "position_embedding_type": ["absolute"], "is_decoder": [False]}
    for key, values in supported.items():
        if (value := getattr(config, key, values[0])) not in values:
            raise UserError(f"{name} has {key}={value}. mlpt imports only {', '.join(map(str, values))}.")


def _first_position(config: Any) -> int:
    """XLM-R counts positions from after the padding id."""
    return 0 if config.model_type == "bert" else config.pad_token_id + 1


def _shape(config: Any, has_head: bool) -> ModelConfig:
    return ModelConfig(
        width=config.hidden_size,
        heads=config.num_attention_heads,
        ffn_width=config.intermediate_size,
        encoder_layers=config.num_hidden_layers,
        decoder_layers=0,
        dropout=config.hidden_dropout_prob,
        max_length=config.max_position_embeddings - _first_position(config),
        norm="layer",
        norm_first=False,
        norm_eps=config.layer_norm_eps,
        activation=config.hidden_act,
        gated=False,
        bias=True,
        positions="learned",
        scale_embeddings=False,
        embedding_norm=True,
        segments=config.type_vocab_size,
        mlm_transform=has_head,
    )


def _weights(theirs: Any, pieces: int, has_head: bool) -> dict[str, Tensor]:
    config, base = theirs.config, theirs.base_model
    modules = {ours: base.get_submodule(name) for name, ours in _STACK.items()}
    for number, layer in enumerate(base.encoder.layer):
        modules |= {f"encoder.layers.{number}.{ours}": layer.get_submodule(name) for name, ours in BERT_LAYER.items()}
    weights = {"embedding": base.embeddings.word_embeddings.weight[:pieces]}
    if has_head:
        dense, norm, projection = map(theirs.get_submodule, _HEADS[config.model_type])
        modules |= {"mlm_transform.dense": dense, "mlm_transform.norm": norm}
        weights["mlm_bias"] = projection.decoder.bias[:pieces]
    for prefix, module in modules.items():
        weights |= module.state_dict(prefix=f"{prefix}.")
    weights["encoder.position_embedding.weight"] = base.embeddings.position_embeddings.weight[_first_position(config) :]
    # Copies, since the originals may be views of one mapped file.
    return {name: tensor.detach().clone() for name, tensor in weights.items()}
