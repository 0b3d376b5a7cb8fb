"""The one operation that changes a model's vocabulary: for a new language, for trimming and for importing."""

from dataclasses import replace
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.model.stored import Model, transformer_from
from mlpt.text.languages import tag_among
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.vocabulary import as_vocabulary
from mlpt.text.vocabulary.pieces import spell

_SCATTER = 0.5  # of the old embeddings' deviation


def change_vocabulary(model: Model, vocabulary: Tokenizer, like: str | None = None) -> Model:
    """The model with another vocabulary. It keeps its framing, and shares all other tensors with `model`.

    Pieces and tags that both vocabularies have keep their embeddings. A new piece starts as the mean of the old
    pieces that spell it. A new tag starts as that of the language `like`, or else near the mean of the old tags.
    Without `like`, one that an old tag answered to, as `ak` does to `tw`, starts as that.
    """
    old, weights = model.vocabulary, model.transformer.state_dict()
    liked = [] if like is None else [old.tag(like)]
    if (vocabulary.piece_files(), vocabulary.languages) == (old.piece_files(), old.languages):
        return model
    sources = _piece_sources(old, vocabulary)
    origins = {code: tag_among(code, old.languages) for code in vocabulary.languages if not like or old.knows(code)}
    appended = vocabulary.appended_languages
    sources += [[old.tag(code)] if origins.get(code) in old.languages else liked for code in appended]
    orphans = [row for row, ids in enumerate(sources) if not ids]
    # With no tags yet, the token that an unknown text starts with: <s>, as a rule.
    typical_tag = old.tag_ids.tolist() or old.source_frame.around([old.unknown], old.unknown, old.unknown)[:1]
    for row in orphans:
        sources[row] = [old.unknown] if row < vocabulary.piece_count else typical_tag

    embedding_VD = _means(weights["embedding"], sources)
    if orphans:  # they would all start alike, and the model could not tell them apart
        noise_VD = torch.randn(len(orphans), embedding_VD.shape[1], generator=torch.Generator().manual_seed(0))
        embedding_VD[orphans] += _SCATTER * weights["embedding"].std() * noise_VD.to(embedding_VD)
    weights["embedding"] = embedding_VD
    if "mlm_bias" in weights:
        weights["mlm_bias"] = _means(weights["mlm_bias"][:, None], sources)[:, 0].clone()
    transformer = transformer_from(model.transformer.config, len(vocabulary), weights)
    targets = tuple(code for target in model.target_languages for code in origins if origins[code] == target)
    framed = vocabulary.with_framing(old.framing)
    return replace(model, transformer=transformer, vocabulary=framed, target_languages=targets)


def _piece_sources(old: Tokenizer, new: Tokenizer) -> list[list[int]]:
    """For each new piece, the old ids that stood for it."""
    ids = {piece: index for index, piece in enumerate(old.pieces)}
    sources = [[ids[piece]] if piece in ids else [] for piece in new.pieces]
    if added := [row for row in new.text_ids.tolist() if not sources[row] and not new.is_byte[row]]:
        spellings = spell(as_vocabulary(old, "grown"), [new.pieces[row] for row in added])
        for row, spelled in zip(added, spellings, strict=True):
            sources[row] = spelled
    return sources


def _means(rows_VD: Tensor, sources: list[list[int]]) -> Tensor:
    ids = torch.from_numpy(np.fromiter(chain.from_iterable(sources), np.int64))
    starts = torch.from_numpy(np.cumsum([0, *map(len, sources[:-1])]))
    return F.embedding_bag(ids.to(rows_VD.device), rows_VD, starts.to(rows_VD.device), mode="mean")
