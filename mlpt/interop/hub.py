"""Loads `hf:NAME` with `transformers`, from the hub or a folder. Neither code nor a pickle is run."""

from pathlib import Path
from typing import Any, NamedTuple

from mlpt.support.console import messages
from mlpt.support.errors import UserError
from mlpt.support.extras import import_extra

_PREFIX = "hf:"


class HubModel(NamedTuple):
    """An encoder as `transformers` runs it, with its own tokeniser."""

    spec: str
    model: Any  # in float32
    has_head: bool  # for masked words
    tokenizer: Any


def is_imported(spec: str | Path) -> bool:
    return str(spec).startswith(_PREFIX)


def hub_config(spec: str) -> Any:
    return _load(spec, "AutoConfig")


def hub_tokenizer(spec: str) -> Any:
    tokenizer = _load(spec, "AutoTokenizer")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"{spec} has no tokeniser. Save the model's own into its folder.")
    return tokenizer


def hub_model(spec: str, tokenizer: Any, device: str = "cpu") -> HubModel:
    model, report = _load(spec, "AutoModelForMaskedLM", dtype="float32", use_safetensors=True, output_loading_info=True)
    if lost := sorted(key for key in report["missing_keys"] if key.startswith(f"{model.base_model_prefix}.")):
        raise UserError(f"{spec} has no weights for {lost[0]}. Check that its config.json belongs to them.")
    return HubModel(spec, model.to(device).eval(), not report["missing_keys"], tokenizer)


def _load(spec: str, auto_class: str, **options: Any) -> Any:
    name, transformers = spec.removeprefix(_PREFIX), import_extra("transformers")
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    verbosity, had_bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    if messages.quiet:
        transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # or it lists the unused weights of every BERT
    try:
        return getattr(transformers, auto_class).from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # the library lets those of its network and file readers through
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"Cannot load {spec}: {reason} After {_PREFIX}, give the hub name or the folder of an encoder "
            "with safetensors weights."
        ) from None
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bars:
            transformers.logging.enable_progress_bar()
