"""The pieces that a translation is likely to need, so that a decoder can leave all others unscored."""

from dataclasses import dataclass

import numpy as np

from mlpt.data.lexicons.pieces import piece_links
from mlpt.data.lexicons.sample import sampled_columns
from mlpt.data.store import Store
from mlpt.support.errors import UserError

_COMMON_PIECES, _TRANSLATIONS = 300, 10  # of each language, and of each piece
_MOST_TOKENS = 500_000  # of each column


@dataclass(frozen=True)
class Shortlist:
    """By the pieces' names, which stay the same when a vocabulary is trimmed or grows."""

    directions: frozenset[tuple[str, str]]  # that the pairs train
    common: list[str]  # which any translation may use
    translations: dict[str, list[str]]  # which it may use if its source has that piece

    @property
    def pieces(self) -> set[str]:
        return set(self.common).union(*self.translations.values())

    @classmethod
    def of(cls, store: Store) -> "Shortlist":
        names, uses = store.vocabulary.pieces, dict[str, np.ndarray]()
        for index, shard in store.split("train").items():
            for column in {target for _, target in shard.directions}:
                ((ids, _),) = sampled_columns(
                    store, index, [column], _MOST_TOKENS / max(1, shard.columns[column].tokens)
                )
                code = shard.languages[column]
                uses[code] = uses.get(code, 0) + np.bincount(ids, minlength=len(names))
        if not uses:
            raise UserError(f"{store.folder} has no pairs to learn a shortlist from. Prepare some with --parallel.")
        common = {
            piece for own in uses.values() for piece in np.argsort(-own, kind="stable")[:_COMMON_PIECES] if own[piece]
        }
        links, is_written = piece_links(store, is_thorough=True), np.any([*uses.values()], 0)
        translations: dict[str, list[str]] = {}
        for at in np.argsort(-links.counts, kind="stable"):
            own = translations.setdefault(names[links.pieces[at]], [])
            if len(own) < _TRANSLATIONS * len(uses) and is_written[links.translations[at]]:
                own.append(names[links.translations[at]])
        shards = store.split("train").values()
        directions = frozenset(
            (shard.languages[a], shard.languages[b]) for shard in shards for a, b in shard.directions
        )
        return cls(directions, [names[piece] for piece in sorted(common)], translations)
