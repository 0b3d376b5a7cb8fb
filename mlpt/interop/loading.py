"""The one door for models: what every command calls MODEL, and `mlpt.load` a path. An export opens without torch."""

__lazy_modules__ = ["mlpt.hardware", "mlpt.interop.importing", "mlpt.interop.published.settings", "mlpt.model.stored"]

import re
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import cast

from mlpt.hardware import usable_device
from mlpt.interop.exported import ExportDescription, ExportedTranslator, is_export
from mlpt.interop.hub import HubModel, hub_config, hub_files, hub_model, hub_tokenizer, is_imported, public_name
from mlpt.interop.importing import Import
from mlpt.interop.published.settings import our_config
from mlpt.model.stored import Model, ModelDescription, model_folder
from mlpt.model.trained_on import HASHES, Coverage, TrainedOn
from mlpt.support.errors import UserError
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.tokenizer_kinds import load_tokenizer


def load_model(spec: str | PathLike[str], device: object = "cpu") -> "OpenedModel":
    """Open a model folder, a run folder, an export or `hf:NAME`. Then ask for it as your use needs it:

        load_model(spec, device).whole()               a `Model`, to train, prune, export or inspect
        load_model(spec).outline()                     the same without weights, for its shape
        load_model(spec, device).for_translation()     for `Translator`
        load_model(spec, device).for_prediction()      for `predict`
        encoder_of(load_model(spec, device))           an `Encoder`; the function is in inference/hub_encoder.py

    Each says in a `UserError` why this kind of model cannot serve, if it cannot.
    `device` is cpu, cuda, cuda:N or such a `torch.device`. None is a GPU if there is one.
    """
    name, device = expanduser(spec), str(device) if device else None  # noqa: PTH111, since a Path respells hf:./FOLDER
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device or "cpu"):
        raise UserError(f"The device must be cpu, cuda or cuda:N, not {device!r}.")
    if is_export(Path(name)) and ExportDescription.read(Path(name)).library != "ctranslate2":
        name = f"hf:{name}"
    return OpenedModel(name, device)


@dataclass
class OpenedModel:
    spec: str
    device: str | None

    @cached_property
    def native(self) -> "Model | ExportedTranslator | HubModel":
        """An export in CTranslate2, most `hf:` encoders in `transformers`, and any other model on mlpt's layers."""
        if is_export(Path(self.spec)):
            return ExportedTranslator(Path(self.spec), self.device)
        if is_imported(self.spec) and self._stays_in_transformers():
            return hub_model(self.spec, hub_tokenizer(self.spec), usable_device(self.device))
        return self.whole()

    def whole(self) -> "Model":
        """On mlpt's own layers, to which an `hf:` model is converted. Each call gives a new one."""
        self._refuse_export("anything else")
        device = usable_device(self.device)
        if is_imported(self.spec):
            return replace(self._import.model(device), trained_on=self.trained_on())
        return Model.load(Path(self.spec), device)

    def outline(self) -> "Model":
        """`whole` on the meta device, with no weights fetched or read."""
        self._refuse_export("anything else")
        return self._import.outline() if is_imported(self.spec) else Model.outline(Path(self.spec))

    def tokenizer(self) -> Tokenizer:
        """Without reading the weights."""
        if is_imported(self.spec):
            return self._import.tokenizer
        if is_export(folder := Path(self.spec)):
            return load_tokenizer(folder, ExportDescription.read(folder).languages)
        return load_tokenizer(folder := model_folder(folder), ModelDescription.read(folder).languages)

    def trained_on(self) -> TrainedOn:
        """Which sentences it has seen, without reading the weights."""
        if is_imported(self.spec):
            if not is_export(folder := hub_files(self.spec, ExportDescription.FILE, Coverage.FILE, HASHES)):
                return TrainedOn.public(public_name(self.spec))
        elif not is_export(folder := Path(self.spec)):
            folder = model_folder(folder)
        return TrainedOn.read(folder, self.tokenizer())

    @property
    def labels(self) -> tuple[str, ...]:
        """Those of the head that `for_prediction` gives, if there is one. No weights are read."""
        if is_export(Path(self.spec)) or (is_imported(self.spec) and self._stays_in_transformers()):
            return ()
        return self.outline().transformer.config.labels

    def for_encoding(self) -> "Model | HubModel":
        self._refuse_export("embed and fill_mask")
        return cast("Model | HubModel", self.native)

    def for_translation(self) -> "Model | ExportedTranslator":
        if isinstance(self.native, HubModel):
            raise UserError("An hf: encoder only embeds and fills masks. Train it to do more with `mlpt finetune`.")
        return self.native

    def for_prediction(self) -> "Model":
        self._refuse_export("predict")
        return cast("Model", self.for_translation())

    @cached_property
    def _import(self) -> "Import":
        return Import.of(self.spec)

    def _stays_in_transformers(self) -> bool:
        """There an encoder may be of any family, and gives its published scores.

        One that mlpt can import leaves if it has a head for labels, or local layers, which are quadratic there.
        """
        if (theirs := hub_config(self.spec)).is_encoder_decoder:
            return False
        try:
            config = our_config(self.spec, theirs)
            return not ((config.labels or config.local_layers) and self._import)
        except UserError:
            return True

    def _refuse_export(self, purpose: str) -> None:
        if is_export(Path(self.spec)):
            raise UserError(f"A CTranslate2 export only translates. For {purpose}, load the model it was made from.")
