"""A config of `transformers` as mlpt's. Whatever mlpt's layers would compute differently is refused by name."""

import re
from dataclasses import fields
from typing import Any

from pydantic import ValidationError

from mlpt.interop.families import FAMILIES
from mlpt.interop.families.family import ACTIVATION_NAMES, Family
from mlpt.model.config import ModelConfig
from mlpt.support.errors import UserError

# What any model may have. mlpt runs no code of a model's own, and reads neither packed integers nor ragged layers.
_ABSENT = "auto_map", "quantization_config", "pruned_heads", "add_cross_attention", "is_causal"
_IF_UNSTATED = {"is_causal": True}  # in the one family that is asked
# What plays no part in a trained model's result: how it was initialised and regularised, the heads of other tasks,
# speed, and what the tokeniser and the tensors say for themselves.
_INERT = re.compile(
    r".*(dropout|dropout_prob|layerdrop)|init.*|classifier_pooling|use_cache|deterministic_flash_attn|sparse_pred.*"
    r"|pretraining_tp|.*_token_id|.*vocab_size|tie_word_embeddings"
)


def family_of(spec: str, theirs: Any) -> Family:
    if not (family := FAMILIES.get(theirs.model_type)):
        raise UserError(f"{spec} is a {theirs.model_type} model. mlpt imports these kinds: {', '.join(FAMILIES)}.")
    return family


def our_config(spec: str, theirs: Any) -> ModelConfig:
    """Its head is the likeliest one, until `with_stored_head` has seen the tensors."""
    family = family_of(spec, theirs)

    def require(key: str, *values: object) -> None:
        if (value := getattr(theirs, key, _IF_UNSTATED.get(key, values[0]))) not in values:
            raise UserError(f"{spec} has {key}={value}. mlpt imports only {', '.join(map(str, values))}.")

    for key in _ABSENT:
        if getattr(theirs, key, None):
            raise UserError(f"{spec} has {key}={getattr(theirs, key)}. mlpt imports only models without it.")
    require(family.settings["activation"], *ACTIVATION_NAMES)
    values = {ours: getattr(theirs, key) for ours, key in family.settings.items()}
    values |= {ours: derive(theirs) for ours, derive in family.derived.items()}
    values["activation"] = ACTIVATION_NAMES[values["activation"]]
    values["max_length"] -= family.first_position(theirs)
    values["mlm_transform"] = "mlm_bias" in family.head and theirs.tie_word_embeddings
    values["output_bias"] = "output_bias" in family.head
    values |= head_settings(theirs)
    try:
        config = ModelConfig.model_validate({"decoder_layers": 0, **family.block, **values})
    except ValidationError as error:
        problem = error.errors()[0]
        keys = "".join(f"{family.settings.get(str(ours), ours)}: " for ours in problem["loc"])
        raise UserError(f"{spec} has a shape that mlpt cannot take: {keys}{problem['msg']}.") from None
    for key, value in (_unmapped_defaults(family, theirs, config) | family.implied(config)).items():
        require(key, value)
    return config


def head_settings(theirs: Any) -> dict[str, Any]:
    """Those of its head for labels. There are none unless that chooses one label, and mlpt has its shape."""
    family = FAMILIES.get(theirs.model_type)
    if not family or theirs.num_labels < 2 or theirs.problem_type not in (None, "single_label_classification"):
        return {}
    for unit, own in (("sentences", family.classifier), ("words", family.tagger)):
        for pooling, needed in own.poolings.items() if own and theirs.architectures == [own.architecture] else ():
            if own and all(getattr(theirs, key) == value for key, value in needed.items()):
                labels = tuple(label for _, label in sorted(theirs.id2label.items()))
                head = {"labels": labels, "label_unit": unit, "label_pooling": pooling}
                return head | {"label_transform": own.transform, "mlm_transform": False}
    return {}


def _unmapped_defaults(family: Family, theirs: Any, config: ModelConfig) -> dict[str, object]:
    """So that an option which a later `transformers` adds to the family is refused too."""
    of_any_model = {field.name for field in fields(type(theirs).__mro__[1])}
    known = {*of_any_model, *family.settings.values(), *family.written(config), *_ABSENT}
    unknown = [field.name for field in fields(theirs) if field.name not in known and not _INERT.fullmatch(field.name)]
    defaults = type(theirs)()
    return {key: getattr(defaults, key) for key in unknown}
