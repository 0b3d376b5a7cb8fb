"""A model with its tokeniser and framing, and the folder that stores them. Nothing in it is a pickle."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from xxhash import xxh3_64_hexdigest

from mlpt.model.config import ModelConfig
from mlpt.model.tensor_files import damage_in, save_tensors, weights_checksum
from mlpt.model.trained_on import TrainedOn
from mlpt.model.transformer import Transformer, outline
from mlpt.support.errors import UserError
from mlpt.support.origin import Origin
from mlpt.support.storage import Description, verify_files, whole
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.tokenizer_kinds import load_tokenizer

WEIGHTS = "model.safetensors"
_CHECKSUM = "xxh3_64"  # in the header of the weights, so that one rename replaces both


class ModelDescription(Description):
    FILE = "config.json"
    format: str = "mlpt model"
    version: int = 4
    model: ModelConfig
    languages: tuple[str, ...]  # in the order of their tags
    target_languages: tuple[str, ...]  # those that the decoder has learned to write
    masked_only: bool = False  # an imported masked language model, at most pruned since
    origin: Origin | None = None  # versions 1 and 2 did not record it
    checksums: dict[str, str] = {}  # of the files that training never replaces; version 1 has none


def model_folder(path: Path) -> Path:
    """A run folder stands for its `model/`."""
    if (path / "run.json").is_file():
        if not (path / "model").is_dir():
            raise UserError(f"The run {path} has no model yet. It writes one at its first validation.")
        return path / "model"
    return path


@dataclass(frozen=True)
class Model:
    transformer: Transformer
    vocabulary: Tokenizer
    target_languages: tuple[str, ...] = ()
    masked_only: bool = False
    origin: Origin | None = None  # if its weights descend from an `hf:` model
    trained_on: TrainedOn = field(default_factory=TrainedOn)

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> "Model":
        description = ModelDescription.read(folder := model_folder(path))
        empty = cls._described(folder, description)
        try:
            weights = _intact_weights(folder, description)
            transformer = transformer_from(description.model, len(empty.vocabulary), weights)
        except (SafetensorError, RuntimeError) as error:
            reason = " ".join(str(error).split())[:300]
            raise UserError(f"{folder / WEIGHTS} is damaged or belongs to another model: {reason}") from None
        return replace(empty, transformer=transformer.to(device))

    @classmethod
    def outline(cls, path: Path) -> "Model":
        """On the meta device, without reading the weights."""
        return cls._described(folder := model_folder(path), ModelDescription.read(folder))

    @classmethod
    def _described(cls, folder: Path, description: ModelDescription) -> "Model":
        verify_files(folder, description.checksums)
        vocabulary = load_tokenizer(folder, description.languages)
        facts = description.target_languages, description.masked_only, description.origin
        return cls(outline(description.model, len(vocabulary)), vocabulary, *facts, TrainedOn.read(folder, vocabulary))

    @property
    def fingerprint(self) -> str:
        """Of the weights."""
        digest = hashlib.sha256()
        for _, tensor in sorted(self.transformer.state_dict().items()):
            digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def save(self, folder: Path) -> None:
        """Write a new folder, or replace the weights of an earlier state of this same model."""
        description = ModelDescription(
            model=self.transformer.config,
            languages=self.vocabulary.languages,
            target_languages=self.target_languages,
            masked_only=self.masked_only,
            origin=self.origin,
            checksums={name: xxh3_64_hexdigest(content) for name, content in self.vocabulary.files().items()},
        )
        weights = self.transformer.state_dict()
        header = {_CHECKSUM: weights_checksum(weights)}
        if (folder / description.FILE).exists():
            with whole(folder / WEIGHTS) as draft:
                save_tensors(weights, draft, header)
            self.trained_on.save(folder)
            description.write(folder)
            return
        with whole(folder) as draft:
            draft.mkdir()
            save_tensors(weights, draft / WEIGHTS, header)
            self.vocabulary.save(draft)
            self.trained_on.save(draft)
            description.write(draft)


def _intact_weights(folder: Path, description: ModelDescription) -> dict[str, Tensor]:
    with safe_open(folder / WEIGHTS, "pt") as file:
        weights, header = file.get_tensors(), file.metadata() or {}
    if damage := damage_in(weights, header.get(_CHECKSUM), description.model):
        raise UserError(f"{folder / WEIGHTS} is damaged: {damage}. Restore it from a copy.")
    return weights


def transformer_from(config: ModelConfig, vocab_size: int, weights: Mapping[str, Tensor]) -> Transformer:
    """A Transformer for inference, built around these very tensors."""
    transformer = outline(config, vocab_size)
    transformer.load_state_dict(weights, assign=True)
    return transformer.eval().requires_grad_(False)
