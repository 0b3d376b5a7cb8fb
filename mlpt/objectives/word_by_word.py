"""A first lesson in a language that has no pairs: the model restores text from a rough translation by dictionary."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from pydantic import PositiveInt

from mlpt.data.batching.batch import BatchReader, View
from mlpt.data.batching.sampling import odds_of
from mlpt.data.batching.streams import Examples, Kind, Offer
from mlpt.data.lexicons.dictionary import dictionary_of, word_by_word
from mlpt.data.store import Role, Split, Store
from mlpt.model.sequences import Sequences
from mlpt.objectives.base import Share
from mlpt.objectives.denoising import DenoisingConfig, corrupt
from mlpt.objectives.translation import Translation


class WordByWordConfig(DenoisingConfig):
    rate: Share = 0.1
    span: PositiveInt = 1


class RoughTranslation(View):
    def read(self, reader: BatchReader, examples: Examples) -> tuple[Sequences, None]:
        vocabulary, texts = reader.vocabulary, []
        for ids, (source, own) in zip(reader.pieces(examples, 0), examples.languages.tolist(), strict=True):
            dictionary = dictionary_of(reader.store, vocabulary.languages[own], vocabulary.languages[source])
            texts.append(word_by_word(vocabulary.decode(ids.tolist()), dictionary))
        longest = vocabulary.most_pieces(reader.max_length)
        sources = reader.framed([np.array(ids[:longest], int) for ids in vocabulary.encode(texts)], examples.languages)
        return corrupt(sources, examples.keys, self.settings, vocabulary), None


class WordByWord(Translation[WordByWordConfig]):
    defaults = WordByWordConfig()
    validates = False

    @property
    def source(self) -> View:
        return RoughTranslation("word by word", ROUGH, self.config, salt=10)


def bridged_directions(store: Store) -> list[tuple[str, str]]:
    """Both ways between each language that has no pairs and one other, the bridge: that with the most sentences.

    It has pairs if any language does. Between equals, that with more words wins, whose words have fewer forms.
    """
    sentences, words, paired = Counter[str](), Counter[str](), set[str]()
    for index, shard in store.split("train").items():
        if store.roles[index] is not Role.TASK:
            paired.update(shard.languages if len(shard.columns) > 1 else ())
        for column in shard.columns if store.roles[index] is Role.OWN else ():
            sentences[column.language] += column.sentences
            words[column.language] += column.words
    bridge = max(sorted(sentences), key=lambda code: (code in paired, sentences[code], words[code]), default="")
    return [way for code in sorted(sentences.keys() - paired - {bridge}) for way in ((code, bridge), (bridge, code))]


def bridged_text(store: Store, split: Split) -> Iterator[Offer]:
    directions = bridged_directions(store)
    for index, shard in store.split(split).items():
        for column, code in enumerate(shard.languages if store.roles[index] is Role.OWN else ()):
            sources = [source for source, target in directions if target == code]
            yield from ((index, (column, column), [source, code], len(sources)) for source in sources)


ROUGH = Kind(
    8,
    "rough",
    "word by word",
    "it needs --mono text in a language that has no pairs, and text in another",
    bridged_text,
    lambda sampling: odds_of(sampling.unpaired_share),
    "window",
)
