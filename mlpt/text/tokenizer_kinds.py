"""The kinds of tokeniser that a stored folder may have."""

from collections.abc import Sequence
from pathlib import Path

from mlpt.support.errors import UserError
from mlpt.text.tokenizer import Tokenizer, TokenizerDescription
from mlpt.text.vocabulary import Vocabulary

TOKENIZERS: dict[str, type[Tokenizer]] = {Vocabulary.KIND: Vocabulary}


def load_tokenizer(folder: Path, languages: Sequence[str]) -> Tokenizer:
    if (kind := TokenizerDescription.of(folder).kind) not in TOKENIZERS:
        raise UserError(f"{folder} has a tokeniser of the kind '{kind}', which this mlpt lacks. Upgrade mlpt.")
    return TOKENIZERS[kind].load(folder, languages)
