"""Small vocabularies, stores and models, and a way to compare gradients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mlpt.data.store import Manifest, ShardWriter, Store
from mlpt.model.config import ModelConfig
from mlpt.model.transformer import Transformer
from mlpt.text.vocabulary import Vocabulary
from mlpt.text.vocabulary.training import learn_vocabulary

_CLASSIC = {"norm": "layer", "norm_first": False, "gated": False, "bias": True}
BLOCKS = {
    "default": {},
    "pruned": {"heads": 3, "head_width": 8},
    "hybrid": {"positions": "hybrid"},
    "classic": _CLASSIC | {"activation": "relu", "positions": "sinusoidal"},
    "bert": _CLASSIC
    | {"activation": "gelu", "positions": "learned", "scale_embeddings": False}
    | {"embedding_norm": True, "segments": 2, "mlm_transform": True},
    "nllb": _CLASSIC | {"norm_first": True, "activation": "relu", "positions": "fairseq"},
    "mbart": _CLASSIC
    | {"norm_first": True, "activation": "gelu", "positions": "learned", "embedding_norm": True, "output_bias": True},
    "marian": _CLASSIC | {"positions": "marian", "output_bias": True},
    "t5": {"positions": "relative", "relative_buckets": 8, "relative_distance": 12, "activation": "gelu_tanh"}
    | {"head_width": 16, "scale_embeddings": False, "tied_output": False},
    "modernbert": {"norm": "layer", "first_norm": False, "activation": "gelu", "embedding_norm": True}
    | {"local_layers": (1,), "window": 3, "rotary_base": 500, "local_rotary_base": 20, "scale_embeddings": False},
}
LANGUAGES = "en", "de", "fr"


@cache
def _proto() -> bytes:
    words = ["".join(letters) for letters in product("klmst", "aeiou", "nr", "aio")]
    return learn_vocabulary([" ".join(words[start::7]) + "." for start in range(7)], (), 320).proto


def toy_vocabulary(languages: Sequence[str] = LANGUAGES) -> Vocabulary:
    return Vocabulary(_proto(), languages)


def toy_transformer(block: str = "default", vocab_size: int | None = None, seed: int = 0, **changes) -> Transformer:
    """Every parameter is random, norms and biases too, so that leaving one out changes the result."""
    shape = {"width": 32, "heads": 4, "ffn_width": 48, "encoder_layers": 2, "decoder_layers": 2, "dropout": 0}
    torch.manual_seed(seed)
    model = Transformer(ModelConfig(**shape | BLOCKS[block] | changes), vocab_size or len(toy_vocabulary()))
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if parameter.ndim == 1:
                # With gains of one sign, the tied embedding would make the decoder repeat its input.
                parameter[::2] *= -1
                parameter += 0.2 * torch.randn_like(parameter)
            elif name.endswith("ffn.output.weight"):
                parameter *= 8  # so that what it writes is varied
    return model


def random_sentences(lengths: Iterable[int], seed: int = 0) -> list[list[int]]:
    random, text_ids = np.random.default_rng(seed), toy_vocabulary().text_ids
    return [random.choice(text_ids, length).tolist() for length in lengths]


@dataclass(frozen=True)
class Table:
    """A shard to write: for each row, the ids of each language."""

    languages: Sequence[str]
    rows: Sequence[Sequence[Sequence[int]]]
    one_way: bool = False
    weight: float = 1.0
    starts: Sequence[bool] | None = None  # whether each row starts a document


def random_table(languages: str, rows: int, lengths: tuple[int, int] = (3, 12), **options) -> Table:
    codes, seed = languages.split(), sum(languages.encode()) + rows
    drawn = np.random.default_rng(seed).integers(*lengths, rows * len(codes), endpoint=True)
    cells = iter(random_sentences(drawn, seed))
    return Table(codes, [[next(cells) for _ in codes] for _ in range(rows)], **options)


def toy_store(folder: Path, *tables: Table) -> Store:
    vocabulary = toy_vocabulary(list(dict.fromkeys(code for table in tables for code in table.languages)))
    shards = []
    for number, table in enumerate(tables):
        writer = ShardWriter(folder, f"train-{number}", table.languages, vocabulary)
        writer.append(table.rows, table.starts)
        shards.append(writer.finish("train", one_way=table.one_way, weight=table.weight))
    vocabulary.save(folder)
    Manifest(languages=vocabulary.languages, shards=tuple(shards)).write(folder)
    return Store(folder)


def take_gradients(module: nn.Module) -> dict[str, Tensor]:
    """The gradients that have built up, which are then cleared."""
    found = {name: value.grad for name, value in module.named_parameters() if value.grad is not None}
    module.zero_grad(set_to_none=True)
    return found


def assert_same_gradients(actual: dict[str, Tensor], expected: dict[str, Tensor], tolerance: float = 2e-5) -> None:
    """Within `tolerance` of the largest gradient, since some are zero but for rounding."""
    largest = max(float(gradient.abs().max()) for gradient in expected.values())
    assert largest > 0
    torch.testing.assert_close(actual, expected, rtol=10 * tolerance, atol=tolerance * largest)
