"""A model with its vocabulary, and the folder that stores them. Nothing in it is a pickle."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from mlpt.errors import UserError
from mlpt.model.config import ModelConfig
from mlpt.model.tensor_files import save_tensors
from mlpt.model.transformer import Transformer
from mlpt.storage import Description, whole
from mlpt.text.vocabulary import Vocabulary

WEIGHTS = "model.safetensors"


class ModelDescription(Description):
    FILE = "config.json"
    format: str = "mlpt model"
    version: int = 1
    model: ModelConfig
    languages: tuple[str, ...]  # in the order of their tags
    target_languages: tuple[str, ...]  # those that the decoder has learned to write
    masked_only: bool = False  # an imported masked language model, at most pruned since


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
    vocabulary: Vocabulary
    target_languages: tuple[str, ...] = ()
    masked_only: bool = False

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> "Model":
        folder = model_folder(path)
        description = ModelDescription.read(folder)
        vocabulary = Vocabulary.load(folder, description.languages)
        try:
            transformer = transformer_from(description.model, len(vocabulary), load_file(folder / WEIGHTS))
        except (SafetensorError, RuntimeError) as error:
            reason = " ".join(str(error).split())[:300]
            raise UserError(f"{folder / WEIGHTS} is damaged or belongs to another model: {reason}") from None
        return cls(transformer.to(device), vocabulary, description.target_languages, description.masked_only)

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
        )
        if (folder / description.FILE).exists():
            with whole(folder / WEIGHTS) as draft:
                save_tensors(self.transformer.state_dict(), draft)
            description.write(folder)
            return
        with whole(folder) as draft:
            draft.mkdir()
            save_tensors(self.transformer.state_dict(), draft / WEIGHTS)
            self.vocabulary.save(draft)
            description.write(draft)


def transformer_from(config: ModelConfig, vocab_size: int, weights: Mapping[str, Tensor]) -> Transformer:
    """A Transformer for inference, built around these very tensors."""
    with torch.device("meta"):
        transformer = Transformer(config, vocab_size)
    transformer.load_state_dict(weights, assign=True)
    return transformer.eval().requires_grad_(False)
