"""What a translator's generation settings force and ban. The beam and the lengths are mlpt's to choose."""

import json
from collections.abc import Mapping
from typing import Any

from mlpt.interop.hub import explained, hub_files
from mlpt.model.hypotheses import unwritable_ids
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.text.framing import TARGET_TAG
from mlpt.text.tokenizer import Tokenizer

_FILES = "generation_config.json", "config.json"  # before transformers 4.26, they stood in the second
# They change what even a greedy search writes. Each has the value that turns it off.
_NOT_IMPLEMENTED = {
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "repetition_penalty": 1,
    "encoder_repetition_penalty": 1,
    "begin_suppress_tokens": [],
    "forced_decoder_ids": [],
    "force_words_ids": [],
    "sequence_bias": [],
    "exponential_decay_length_penalty": [],
}


def with_generation_settings(spec: str, tokenizer: Tokenizer) -> Tokenizer:
    folder = hub_files(spec, *_FILES)
    path = next(folder / name for name in _FILES if (folder / name).is_file())
    with explained(spec):
        settings = {key: value for key, value in json.loads(path.read_bytes()).items() if value is not None}

    def refuse(key: str) -> UserError:
        return UserError(
            f"{spec} has {key}={settings[key]}, which mlpt's search does not implement. To do without it, "
            f"copy the model to a folder and remove that from its {path.name}."
        )

    for key, off in _NOT_IMPLEMENTED.items():
        if settings.get(key, off) != off:
            raise refuse(key)
    if settings.get("eos_token_id", tokenizer.eos) not in (tokenizer.eos, [tokenizer.eos]):
        raise refuse("eos_token_id")
    if any(len(word) != 1 for word in settings.get("bad_words_ids", [])):
        raise refuse("bad_words_ids")
    for key in ("decoder_start_token_id", "forced_bos_token_id"):
        if settings.get(key, 0) not in range(len(tokenizer)):
            raise refuse(key)
    return tokenizer.with_framing(tokenizer.framing.model_copy(update=_marks(settings, tokenizer)))


def _marks(settings: dict[str, Any], tokenizer: Tokenizer) -> dict[str, object]:
    """A forced tag is only a default language, and mlpt is always told which to write."""
    framing, names, marks = tokenizer.framing, tokenizer.names, dict[str, object]()
    if "decoder_start_token_id" in settings and framing.decoder_start != TARGET_TAG:
        marks["decoder_start"] = names[settings["decoder_start_token_id"]]
    if "forced_bos_token_id" in settings and TARGET_TAG not in framing.before_target:
        marks["before_target"] = (names[settings["forced_bos_token_id"]],)
    banned = {*settings.get("suppress_tokens", []), *(index for (index,) in settings.get("bad_words_ids", []))}
    if pieces := sorted(banned.intersection(range(len(names))) - {*unwritable_ids(tokenizer).tolist(), tokenizer.eos}):
        marks["never_written"] = tuple(names[index] for index in pieces)
    return marks


def generation_settings(model: Model, their_config: Mapping[str, object]) -> dict[str, object]:
    """The way back: with these, `generate` forces and bans what mlpt does."""
    tokenizer, targets = model.vocabulary, model.target_languages
    start, *forced = tokenizer.target_frame.before
    if len(forced) > 1:
        raise UserError("transformers can force only one token after the decoder's start. Use --format ctranslate2.")
    settings = {key: value for key, value in their_config.items() if key.endswith(("_token_id", "use_cache"))} | {
        "num_beams": 4,
        "min_length": len(forced) + 2,
        "max_length": model.transformer.config.translated_length,
        "renormalize_logits": True,
        # Unlike suppress_tokens, these give way to a forced tag.
        "bad_words_ids": [[index] for index in unwritable_ids(tokenizer).tolist()],
    }
    for key, mark in zip(("decoder_start_token_id", "forced_bos_token_id"), (start, *forced), strict=False):
        if mark >= 0 or len(targets) == 1:  # otherwise the caller names the language
            settings[key] = mark if mark >= 0 else tokenizer.tag(targets[0])
    return settings
