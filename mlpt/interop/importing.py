"""Puts a model of `transformers` on mlpt's own layers, as its file in families/ maps it."""

from mlpt.interop.families import FAMILIES
from mlpt.interop.families.family import Family, tensor_shapes
from mlpt.interop.hub import hub_config, hub_model, hub_tokenizer
from mlpt.interop.imported_vocabulary import completed, vocabulary_of
from mlpt.model.config import ModelConfig
from mlpt.model.layers import ACTIVATIONS
from mlpt.model.stored import Model, transformer_from
from mlpt.model.vocabulary_change import change_vocabulary
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.text.vocabulary import Vocabulary


def import_model(spec: str, device: str) -> Model:
    family, config = _family_and_config(spec)
    vocabulary = vocabulary_of(tokenizer := hub_tokenizer(spec))  # it may be refused, so before the weights are fetched
    _, theirs, has_head, _ = hub_model(spec, tokenizer)
    if len(vocabulary) > theirs.config.vocab_size:
        raise UserError(f"The tokeniser of {spec} is not that of its weights. Save the two together.")
    has_head = bool(has_head and theirs.config.tie_word_embeddings and family.head)
    if not has_head:
        say(f"{spec} has no masked-language head on its embeddings, so only the encoder is imported.")
    config = config.model_copy(update={"mlm_transform": has_head})
    stored, weights = family.on_import(theirs.state_dict() | theirs.base_model.state_dict(), config), {}
    for name, (rows, *_) in tensor_shapes(config, len(vocabulary)).items():
        # Their tables may have rows to spare. Copies, since the originals may be views of one mapped file.
        tensor = stored[family.their_name(name)]
        weights[name] = (tensor[-rows:] if "position_embedding" in name else tensor[:rows]).clone()
    model = Model(transformer_from(config, len(vocabulary), weights).to(device), vocabulary, masked_only=has_head)
    return change_vocabulary(model, completed(vocabulary))


def imported_vocabulary(spec: str) -> Vocabulary:
    """That of `import_model`, without fetching the weights."""
    _family_and_config(spec)
    return completed(vocabulary_of(hub_tokenizer(spec)))


def _family_and_config(spec: str) -> tuple[Family, ModelConfig]:
    """Refuses by name whatever mlpt's layers would compute differently."""
    theirs = hub_config(spec)
    if not (family := FAMILIES.get(theirs.model_type)):
        raise UserError(f"{spec} is a {theirs.model_type} model. mlpt imports these kinds: {', '.join(FAMILIES)}.")

    def require(key: str, *values: object) -> None:
        if (value := getattr(theirs, key, values[0])) not in values:
            raise UserError(f"{spec} has {key}={value}. mlpt imports only {', '.join(map(str, values))}.")

    require(family.settings["activation"], *ACTIVATIONS)
    fields = {ours: getattr(theirs, key) for ours, key in family.settings.items()}
    fields["max_length"] -= family.first_position(theirs)
    config = ModelConfig.model_validate({"decoder_layers": 0, **family.block, **fields})
    for key, value in family.implied(config).items():
        require(key, value)
    return family, config
