"""A folder that `transformers` loads: a translator in the class that it came from, or else the encoder and its head."""

import json
from itertools import count
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.interop.families import FAMILIES, was_a_translator
from mlpt.interop.families.family import Family, Weights, tensor_shapes, their_activation
from mlpt.interop.hub import OWN_TOKENIZER
from mlpt.interop.published.generation import generation_settings
from mlpt.interop.to_ctranslate2 import inexpressible
from mlpt.model.config import HEAD_SETTINGS, ModelConfig
from mlpt.model.positions import sinusoids
from mlpt.model.stored import WEIGHTS, Model
from mlpt.model.tensor_files import save_tensors
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.extras import import_extra

# A field of an encoder, our value and theirs, where `_weights` can make up for the difference.
_CONVERTIBLE = ("scale_embeddings", True, False), ("bias", False, True), ("positions", "sinusoidal", "learned")
_NO_DECODER = {"decoder_layers": 0, "tied_output": True, "output_bias": False}
_NOT_EXPORTED = "dropout", "mlm_transform", *HEAD_SETTINGS
_POSITIONS = "encoder.position_embedding.weight"


def leaves_as_translator(model: Model) -> bool:
    return was_a_translator(model) and model.transformer.decoder is not None


def exportable_head(config: ModelConfig) -> tuple[str, str]:
    """The pooling and the transform for a head that is to be trained. Those of `config` stay if they would do."""
    model_type, needs = _nearest_encoder(config)
    if needs or not (labeller := FAMILIES[model_type].labeller(config)):
        return "first" if config.label_unit == "words" else "mean", "none"
    return config.label_pooling if labeller.fits(config) else next(iter(labeller.poolings)), labeller.transform


def write_tokenizer(model: Model, folder: Path, by_words: bool = False) -> dict[str, object]:
    """Returns the settings of config.json that depend on it."""
    import_extra("transformers")
    from mlpt.interop.to_tokenizers import cut_into_words, export_tokenizer  # needs the extra, and 3.12 is not lazy

    folder.mkdir(exist_ok=True)
    settings = export_tokenizer(model.vocabulary, folder, model.transformer.config.max_length, model.target_languages)
    if by_words:
        cut_into_words(folder)
    return settings


def write_transformers(model: Model, folder: Path) -> bool:
    """Returns whether the export has a head for labels."""
    model_type, config = _family_and_shape(model)
    family, transformers = FAMILIES[model_type].for_head(config), import_extra("transformers")
    tokens = write_tokenizer(model, folder, by_words=bool(config.labels) and config.label_unit == "words")
    vocabulary = model.vocabulary if family.translates else model.vocabulary.with_tags(())
    (folder / OWN_TOKENIZER).mkdir()
    vocabulary.save(folder / OWN_TOKENIZER)
    has_head = family.translates or config.mlm_transform or bool(config.labels)
    settings = {key: getattr(config, ours) for ours, key in family.settings.items()} | family.implied(config)
    settings |= {family.settings["activation"]: their_activation(config), **family.written(config), "dtype": "float32"}
    if moved := [f"{key}={settings[key]}" for key in tokens.keys() & settings.keys() if tokens[key] != settings[key]]:
        raise UserError(f"{family.title} in transformers needs {moved[0]}, and this model's tokeniser has another.")
    if labeller := family.labeller(config):
        numbers = {label: number for number, label in enumerate(config.labels)}
        settings |= {"id2label": dict(enumerate(config.labels)), "label2id": numbers}
        settings |= labeller.poolings[config.label_pooling]
    architecture = family.with_head if has_head else family.architecture
    theirs = transformers.AutoConfig.for_model(model_type, architectures=[architecture], **settings | tokens)
    theirs.update(family.written(config))  # which the constructor may have overruled
    if first_position := family.first_position(theirs):
        theirs.update({family.settings["max_length"]: first_position + config.max_length})
    theirs.save_pretrained(folder)

    own = _weights(model, config, len(vocabulary), first_position)
    weights = family.on_export({family.their_name(name): tensor for name, tensor in own.items()}, config)
    outside, prefix = tuple(family.head.values()), family.prefix * has_head
    save_tensors({n if n.startswith(outside) else prefix + n: each for n, each in weights.items()}, folder / WEIGHTS)
    if family.translates:
        _write_json(folder / "generation_config.json", generation_settings(model, settings | tokens))
    else:
        _write_pooling(folder, config)
    return bool(config.labels)


def _family_and_shape(model: Model) -> tuple[str, ModelConfig]:
    """Its model type, and the shape that the model has there."""
    own = model.transformer.config
    if model.origin and leaves_as_translator(model):
        family = FAMILIES[model_type := model.origin.model_type]
        if lacking := _needs(family, own):
            raise UserError(f"{family.title} in transformers needs {', '.join(lacking)}.{_other_format(model)}")
        shape: dict[str, object] = {"mlm_transform": False, "output_bias": "output_bias" in family.head}
    else:
        model_type, lacking = _nearest_encoder(own)
        family = FAMILIES[model_type]
        if lacking:
            raise UserError(
                f"transformers has no encoder of this shape. With {own.positions} positions the nearest is "
                f"{family.title}, which needs {', '.join(lacking)}.{_other_format(model)}"
            )
        keeps_head = bool(family.with_head) and own.mlm_transform and not (own.scale_embeddings or own.labels)
        segments = own.segments or int("segments" in family.settings)
        shape = {**_NO_DECODER, "mlm_transform": keeps_head, "segments": segments}
    head_width = own.attention_width // own.heads
    # Without a setting for a head's width, the heads must fill the width. An encoder's must divide it in any case.
    least = own.heads if "head_width" in family.settings else own.width // head_width
    heads = next(heads for heads in count(least) if family.translates or own.width % heads == 0)
    shape |= {"heads": heads, "head_width": head_width, **family.block}
    config, labeller = own.model_copy(update=shape), family.labeller(own)
    if labeller and (labeller.transform, own.label_transform) == ("gelu", "none") and 2 * len(own.labels) <= own.width:
        config = config.model_copy(update={"label_transform": "gelu"})  # see `_through_gelu`
    if own.labels and not (labeller and labeller.fits(config)):
        remedy = " To get one that it has, train the head again with `mlpt finetune --task`." * bool(labeller)
        say(f"{family.title} in transformers has no head like this model's, so the export gives no labels.{remedy}")
        return model_type, config.without_head()
    return model_type, config


def _other_format(model: Model) -> str:
    suits = model.target_languages and not inexpressible(model.transformer.config)
    return " Use --format ctranslate2." if suits else ""


def _nearest_encoder(own: ModelConfig) -> tuple[str, list[str]]:
    """Its model type, and what the model lacks to be one."""
    encoder = own.model_copy(update=_NO_DECODER)
    needs = {model_type: _needs(family, encoder) for model_type, family in FAMILIES.items() if not family.translates}
    model_type = min(needs, key=lambda each: ("model.positions" in "".join(needs[each]), len(needs[each])))
    return model_type, needs[model_type]


def _needs(family: Family, own: ModelConfig) -> list[str]:
    needs = [
        f"model.{key}={str(value).lower()}"
        for key, value in {**family.block, **family.tied(own)}.items()
        if getattr(own, key) != value and (family.translates or (key, getattr(own, key), value) not in _CONVERTIBLE)
    ]
    can_fill = own.attention_width <= own.width and own.width * own.heads % own.attention_width == 0
    if not can_fill and "head_width" not in family.settings:
        needs.append("heads that can be filled up to model.width")
    mapped = {*family.block, *family.settings, *family.derived, *family.head, "head_width", "decoder_layers"}
    return needs + [f"no {setting}" for setting in own.unmapped({*mapped, *_NOT_EXPORTED})]


def _weights(model: Model, config: ModelConfig, rows: int, first_position: int) -> Weights:
    """The same model in the shape of `config`. Zeros stand for the heads, biases and segments that it lacks."""
    own, weights = model.transformer.state_dict(), {}
    if model.transformer.config.scale_embeddings and not config.scale_embeddings:
        own["embedding"] = own["embedding"] * config.width**0.5
    if model.transformer.config.positions == "sinusoidal":
        own[_POSITIONS] = sinusoids(torch.arange(config.max_length), config.width)
    if config.labels and config.label_transform != model.transformer.config.label_transform:
        own |= _through_gelu(own["label_head.weight"])
    for name, shape in tensor_shapes(config, rows).items():
        tensor = own[name][: shape[0]] if name in own else torch.zeros(shape)  # an encoder's tags are left behind
        missing = [
            count for need, has in zip(shape[::-1], tensor.shape[::-1], strict=True) for count in (0, need - has)
        ]
        weights[name] = F.pad(tensor, missing) if any(missing) else tensor.contiguous()
    if first_position:
        weights[_POSITIONS] = F.pad(weights[_POSITIONS], (0, 0, first_position, 0))
    return weights


def _through_gelu(weight_CD: Tensor) -> Weights:
    """A linear head as one with a dense layer, since gelu(x) - gelu(-x) is x."""
    identity = torch.eye(len(weight_CD))
    return {
        "label_head.transform.dense.weight": torch.cat([weight_CD, -weight_CD]),
        "label_head.weight": torch.cat([identity, -identity], 1),
    }


def _write_pooling(folder: Path, config: ModelConfig) -> None:
    """The mean over all tokens, as `mlpt embed` takes it, in the layout that every sentence-transformers reads."""
    modules = {"": "Transformer", "1_Pooling": "Pooling"}
    files = {
        "modules.json": [
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{name}"}
            for index, (path, name) in enumerate(modules.items())
        ],
        "sentence_bert_config.json": {"max_seq_length": config.max_length, "do_lower_case": False},
        "1_Pooling/config.json": {"word_embedding_dimension": config.width, "pooling_mode_mean_tokens": True},
    }
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        _write_json(folder / name, content)


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
