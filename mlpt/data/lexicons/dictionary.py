"""Word translations between two languages, from texts that are about the same things but do not translate each other.

Two words are likely to mean the same if they stand near words that mean the same. The search starts from the commonest
words that are spelled alike, and in each round matches a few more by the matches so far.
"""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import regex
import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.data.lexicons.sample import sampled_columns
from mlpt.data.store import Role, Store
from mlpt.text.scripts import UNSPACED_LETTERS
from mlpt.text.words import WHOLE_WORD_OR_SIGN, whole_words_and_signs

_MOST_TOKENS = 1_000_000  # of each language
_MOST_WORDS, _FIRST_WORDS, _GROWTH = 2000, 50, 1.17
_FEWEST_USES = 4
_WINDOW = 8
_SPELLING_WEIGHT, _LEAST_LIKENESS = 0.3, 0.4
_FREQUENCY_WEIGHTS = 0.3, 0.03  # at the start, and once there are matches
_SIDE_WEIGHT = 0.7  # of the words before and of those after, beside both together
_CAPPED_SHARE = 0.01  # of the strongest associations, which a few names would otherwise decide
_NEIGHBOURS = 10
# Matched words had a mean cosine of over 0.2 in usable dictionaries, and at most 0.1 in others. A few always agree.
_LEAST_AGREEMENT, _FEWEST_MATCHES = 0.15, 300
_WORD_OR_SIGN = regex.compile(WHOLE_WORD_OR_SIGN, regex.VERSION1)
_UNSPACED = regex.compile(f"[{UNSPACED_LETTERS}]", regex.VERSION1)


@dataclass(frozen=True)
class _Words:
    """A language's commonest words, in that order."""

    keys: list[str]  # in lower case
    spellings: list[str]
    log_shares: Tensor
    company: Tensor  # [word, 3, other word]: how strongly they go together on either side, after and before


@dataclass(frozen=True)
class _Guess:
    dictionaries: tuple[dict[str, str], dict[str, str]]  # there and back
    is_sound: bool


def word_by_word(text: str, dictionary: dict[str, str]) -> str:
    """A word that the dictionary lacks stays as it is, which is right for a name, a number or a sign."""

    def translated(found: regex.Match[str]) -> str:
        word = dictionary.get(found[0].lower(), found[0])
        return f" {word} " if _UNSPACED.match(found[0]) and not _UNSPACED.match(word) else word

    written = " ".join(_WORD_OR_SIGN.sub(translated, text).split())
    return written[:1].upper() + written[1:] if text[:1].isupper() else written


def dictionary_of(store: Store, source: str, target: str) -> dict[str, str]:
    """From words in lower case to their translations."""
    return _guess(store, *sorted((source, target))).dictionaries[source > target]


def has_sound_dictionary(store: Store, source: str, target: str) -> bool:
    return _guess(store, *sorted((source, target))).is_sound


@lru_cache(maxsize=256)
def _guess(store: Store, *languages: str) -> _Guess:
    first, second = (_words_of(_texts(store, code)) for code in languages)
    if not first.keys or not second.keys:
        return _Guess(({}, {}), is_sound=False)
    scores = _likeness(first, second)
    ours, theirs = _mutual(scores)
    left, right = _by_matches(first.company[ours], ours), _by_matches(second.company[theirs], theirs)
    is_sound = len(ours) >= _FEWEST_MATCHES and float((left * right).sum(1).mean()) >= _LEAST_AGREEMENT
    return _Guess((_best(first, second, scores), _best(second, first, scores.T)), is_sound)


def _best(sources: _Words, targets: _Words, scores: Tensor) -> dict[str, str]:
    found = zip(sources.keys, scores.argmax(1).tolist(), strict=True)
    return {key: targets.spellings[at] for key, at in found if any(map(str.isalpha, key))}


def _texts(store: Store, language: str) -> list[str]:
    own = ((index, shard) for index, shard in store.split("train").items() if store.roles[index] is Role.OWN)
    places = [(index, shard.languages.index(language)) for index, shard in own if language in shard.languages]
    share = _MOST_TOKENS / max(1, sum(store.shards[index].columns[column].tokens for index, column in places))
    samples = (side for index, column in places for side in sampled_columns(store, index, [column], share))
    return [store.vocabulary.decode(ids[a:b].tolist()) for ids, starts in samples for a, b in pairwise(starts)]


def _words_of(texts: list[str]) -> _Words:
    sentences = [whole_words_and_signs(text) for text in texts]
    written = [word for sentence in sentences for word in sentence]
    uses = Counter(map(str.lower, written))
    keys = [key for key, count in uses.most_common(_MOST_WORDS) if count >= _FEWEST_USES]
    inside = Counter(word for sentence in sentences for word in sentence[1:])  # where capitals are the word's own
    spellings = {word.lower(): word for word, _ in reversed(inside.most_common())}

    size, ranks = len(keys) + 1, {key: rank for rank, key in enumerate(keys)}
    ids = np.array([ranks.get(word.lower(), len(keys)) for word in written], np.intp)
    owners = np.arange(len(sentences)).repeat([*map(len, sentences)])
    follows = sum(
        gap**-0.5 * np.bincount((ids[:-gap] * size + ids[gap:])[owners[:-gap] == owners[gap:]], minlength=size**2)
        for gap in range(1, _WINDOW + 1)
    )
    after = torch.tensor(follows, dtype=torch.float32).view(size, size)[:-1, :-1]
    sides = _association(after + after.T), _SIDE_WEIGHT * _association(after), _SIDE_WEIGHT * _association(after.T)
    shares = torch.tensor([uses[key] / len(written) for key in keys])
    return _Words(keys, [spellings.get(key, key) for key in keys], shares.log(), torch.stack(sides, 1))


def _association(counts: Tensor) -> Tensor:
    """How much more often two words meet than they would by chance."""
    lifts = counts * counts.sum() / (counts.sum(1, keepdim=True) * counts.sum(0)).clamp_min(1e-9)
    rows = F.normalize(lifts.log1p())
    rows = F.normalize(rows - rows.mean(0))
    return rows.clamp_max(np.quantile(rows.numpy(), 1 - _CAPPED_SHARE)) if rows.numel() else rows


def _likeness(first: _Words, second: _Words) -> Tensor:
    """Of each word of one language to each of the other."""
    spelling, apart = _spelled_alike(first.keys, second.keys), (first.log_shares[:, None] - second.log_shares).abs()
    scores, known = spelling - _FREQUENCY_WEIGHTS[0] * apart, _FIRST_WORDS
    priors = _SPELLING_WEIGHT * spelling - _FREQUENCY_WEIGHTS[1] * apart
    while known < _GROWTH * _MOST_WORDS:
        ours, theirs = _mutual(scores[:known, :known])
        known = round(_GROWTH * known)
        left, right = _by_matches(first.company[:known], ours), _by_matches(second.company[:known], theirs)
        scores = _without_hubs(left @ right.T) + priors[:known, :known]
    return scores


def _mutual(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The rows and the columns that are each other's best."""
    columns = scores.argmax(1)
    rows = (scores.argmax(0)[columns] == torch.arange(len(columns))).nonzero()[:, 0]
    return rows, columns[rows]


def _by_matches(company: Tensor, matched: Tensor) -> Tensor:
    """Unit vectors that can be compared across the two languages."""
    return F.normalize(company[:, :, matched].flatten(1))


def _without_hubs(cosines: Tensor) -> Tensor:
    """A word that is near to everything counts for less."""
    nearest = (cosines.topk(min(_NEIGHBOURS, cosines.shape[axis]), axis).values.mean(axis, True) for axis in (0, 1))
    return 2 * cosines - sum(nearest)


def _spelled_alike(*sides: list[str]) -> Tensor:
    """From 0 to 1, by the pairs of letters that two words share, whatever their accents."""
    places: dict[tuple[str, str], int] = defaultdict(lambda: len(places))
    found = [[[places[pair] for pair in pairwise(f"^{_unaccented(key)}$")] for key in keys] for keys in sides]
    left, right = (torch.zeros(len(keys), len(places)) for keys in sides)
    for table, words in zip((left, right), found, strict=True):
        table[np.arange(len(words)).repeat([*map(len, words)]), np.concatenate(words)] = 1
    return ((F.normalize(left) @ F.normalize(right).T - _LEAST_LIKENESS) / (1 - _LEAST_LIKENESS)).clamp_min(0)


def _unaccented(word: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", word) if not unicodedata.combining(each))
