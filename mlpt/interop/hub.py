"""Fetches the parts of `hf:NAME`, from the hub or a folder. No code that comes with a model is run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NamedTuple
from warnings import catch_warnings

from mlpt.support.console import messages
from mlpt.support.errors import UserError
from mlpt.support.extras import import_extra

OWN_TOKENIZER = "mlpt-tokeniser"  # the folder in which an export keeps mlpt's own files, to be read back
_PREFIX = "hf:"
_PATIENCE_SECONDS = 2
# Each is one file, or an index with shards. Many models have both, and only the first is fetched.
_WEIGHT_FILES = Path("model.safetensors"), Path("pytorch_model.bin")


class HubModel(NamedTuple):
    """An encoder as `transformers` runs it, with its own tokeniser."""

    spec: str
    model: Any  # in float32
    has_head: bool  # for masked words
    tokenizer: Any


def is_imported(spec: str | Path) -> bool:
    return str(spec).startswith(_PREFIX)


def hub_name(spec: str) -> str:
    """Its name on the hub, or its folder."""
    name = spec.removeprefix(_PREFIX)
    return str(Path(name).expanduser()) if name.startswith("~") else name


def public_name(spec: str) -> str:
    """A folder's path would tell whoever gets a model about this machine."""
    return folder.resolve().name if (folder := Path(hub_name(spec))).is_dir() else hub_name(spec)


def hub_files(spec: str, *patterns: str) -> Path:
    """A folder that has its config, those of its files which match, and maybe others."""
    if (folder := Path(hub_name(spec))).is_dir():
        return folder
    hub = import_extra("huggingface_hub")

    class LateBar(hub.utils.tqdm):  # type: ignore[name-defined]
        """Only for a download that takes a while, and so not for files that are at hand."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": _PATIENCE_SECONDS, "disable": messages.quiet})

        def display(self, *arguments: Any, **options: Any) -> bool:
            return self.format_dict["elapsed"] > _PATIENCE_SECONDS and super().display(*arguments, **options)

    with explained(spec):
        return Path(
            hub.snapshot_download(hub_name(spec), allow_patterns=["config.json", *patterns], tqdm_class=LateBar)
        )


def hub_weights(spec: str) -> Path:
    """The file of the weights, or the index of their shards. The config lies beside it."""
    for file in _WEIGHT_FILES:
        names = file.name, f"{file}.index.json"
        folder = hub_files(spec, *names, f"{file.stem}-*-of-*{file.suffix}")
        if found := [folder / name for name in names if (folder / name).is_file()]:
            return found[0]
    raise UserError(f"{spec} has no weights for PyTorch: neither {' nor '.join(map(str, _WEIGHT_FILES))}.")


def hub_config(spec: str) -> Any:
    with _loading(spec) as transformers:
        return transformers.AutoConfig.from_pretrained(hub_name(spec), trust_remote_code=False)


def hub_tokenizer(spec: str) -> Any:
    with _loading(spec) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(hub_name(spec), trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"{spec} has no tokeniser. Save the model's own into its folder.")
    return tokenizer


def hub_model(spec: str, tokenizer: Any, device: str = "cpu") -> HubModel:
    folder, safely = hub_weights(spec).parent, {"trust_remote_code": False, "weights_only": True}
    with _loading(spec) as transformers:
        auto_class = transformers.AutoModelForMaskedLM
        model, report = auto_class.from_pretrained(folder, dtype="float32", output_loading_info=True, **safely)
    if lost := sorted(key for key in report["missing_keys"] if key.startswith(f"{model.base_model_prefix}.")):
        raise UserError(f"{spec} has no weights for {lost[0]}. Check that its config.json belongs to them.")
    return HubModel(spec, model.to(device).eval(), not report["missing_keys"], tokenizer)


@contextmanager
def _loading(spec: str) -> Iterator[Any]:
    """Yields `transformers`, made quiet."""
    transformers = import_extra("transformers")
    verbosity, had_bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    if messages.quiet:
        transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # or it lists the unused weights of every BERT
    try:
        with explained(spec), catch_warnings(action="ignore"):  # Marian's asks for a library that it does not use
            yield transformers
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bars:
            transformers.logging.enable_progress_bar()


@contextmanager
def explained(spec: str) -> Iterator[None]:
    """For calls into libraries, which let the errors of their network and file readers through."""
    try:
        yield
    except UnpicklingError:  # whose own message advises to run it all the same
        raise UserError(
            f"Cannot load {spec}: its .bin file is damaged or holds more than tensors. mlpt runs no code in a pickle."
        ) from None
    except Exception as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(
            f"Cannot load {spec}: {reason}. After {_PREFIX}, give the hub name or the folder of a model "
            "that `transformers` saved."
        ) from None
