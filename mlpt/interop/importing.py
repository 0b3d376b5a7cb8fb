"""Puts a model of `transformers` on mlpt's own layers, as its file in families/ maps it."""

from dataclasses import dataclass
from typing import Any, Self

from mlpt.interop.exported import ExportDescription, is_export
from mlpt.interop.families import FAMILIES
from mlpt.interop.hub import OWN_TOKENIZER, hub_config, hub_files, hub_tokenizer
from mlpt.interop.imported_tokenizer import import_tokenizer
from mlpt.interop.imported_vocabulary import completed, vocabulary_of
from mlpt.interop.published.generation import with_generation_settings
from mlpt.interop.published.licence import origin_of
from mlpt.interop.published.settings import our_config
from mlpt.interop.published.weights import our_weights, read_checkpoint, with_stored_head
from mlpt.model.config import ModelConfig
from mlpt.model.stored import Model, transformer_from
from mlpt.model.transformer import outline
from mlpt.model.vocabulary_change import change_vocabulary
from mlpt.support.console import say
from mlpt.support.origin import Origin
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.tokenizer_kinds import load_tokenizer


@dataclass(frozen=True)
class Import:
    """All but the weights, so that what is refused is refused before they are fetched."""

    spec: str
    config: ModelConfig
    origin: Origin
    model_type: str
    stored_tokenizer: Tokenizer  # with an id for each row of the weights
    tokenizer: Tokenizer
    target_languages: tuple[str, ...] = ()

    @classmethod
    def of(cls, spec: str) -> Self:
        config = our_config(spec, theirs := hub_config(spec))
        model_type, (exported, tokenizer) = theirs.model_type, _as_exported(spec, theirs)
        if exported and config.labels and exported.model.label_unit == "pairs":  # their config does not say
            config = config.model_copy(update={"label_unit": "pairs"})
        origin = (exported and exported.origin) or origin_of(spec, model_type)
        if exported and tokenizer is not None:
            return cls(spec, config, origin, model_type, tokenizer, tokenizer, exported.target_languages)
        if FAMILIES[model_type].rebuilds_tokenizer:
            vocabulary = vocabulary_of(hub_tokenizer(spec))
            return cls(spec, config, origin, model_type, vocabulary, completed(vocabulary))
        tokenizer, targets = import_tokenizer(hub_tokenizer(spec), theirs)
        if config.decoder_layers:
            tokenizer = with_generation_settings(spec, tokenizer)
        return cls(spec, config, origin, model_type, tokenizer, tokenizer, targets)

    def outline(self) -> Model:
        transformer = outline(self.config, len(self.tokenizer))
        return Model(transformer, self.tokenizer, self.target_languages, self.config.mlm_transform, self.origin)

    def model(self, device: str) -> Model:
        family, rows = FAMILIES[self.model_type].for_head(self.config), len(self.stored_tokenizer)
        stored = read_checkpoint(self.spec, family)
        if family.has_stale_output and self.config.tied_output:
            stored.pop(family.head["output_embedding"], None)
        config = with_stored_head(self.config, stored, family)
        if not (family.translates or config.mlm_transform or config.labels):
            say(f"{self.spec} has no masked-language head on its embeddings, so only the encoder is imported.")
        transformer = transformer_from(config, rows, our_weights(self.spec, stored, family, config, rows)).to(device)
        model = Model(transformer, self.stored_tokenizer, self.target_languages, config.mlm_transform, self.origin)
        return model if self.tokenizer is self.stored_tokenizer else change_vocabulary(model, self.tokenizer)


def _as_exported(spec: str, theirs: Any) -> tuple[ExportDescription | None, Tokenizer | None]:
    """What an export of mlpt's says of itself, and its tokeniser, unless the tokens have been changed since."""
    if not is_export(folder := hub_files(spec, ExportDescription.FILE, f"{OWN_TOKENIZER}/*")):
        return None, None
    description = ExportDescription.read(folder)
    if not (folder / OWN_TOKENIZER).is_dir():
        return description, None
    tokenizer = load_tokenizer(folder / OWN_TOKENIZER, description.languages if theirs.is_encoder_decoder else ())
    return description, tokenizer if len(tokenizer) == theirs.vocab_size else None
