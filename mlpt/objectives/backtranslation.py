"""On-line back-translation: the model translates text, then learns to get it back from its translation."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mlpt.data.batching.batch import Alone, Batch, View
from mlpt.data.batching.sampling import odds_of
from mlpt.data.batching.streams import Examples, Kind, Offer
from mlpt.data.store import Role, Split, Store
from mlpt.inference.translation.translator import Translator
from mlpt.model.sequences import Sequences
from mlpt.model.stored import Model
from mlpt.objectives.base import Setup
from mlpt.objectives.translation import Translation, TranslationConfig
from mlpt.objectives.word_by_word import bridged_text


class BacktranslationConfig(TranslationConfig):
    zero_shot: bool = False  # also for the directions that no pairs train


class Backtranslation(Translation[BacktranslationConfig]):
    defaults = BacktranslationConfig()
    validates = False

    def __init__(self, config: BacktranslationConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self._kind = unpaired(config.zero_shot, bridged=bool(setup.settings["word_by_word"].weight))
        self._stored_languages = [shard.languages for shard in setup.store.shards]

    @property
    def source(self) -> View:
        """As it is read, a text stands in for its translation, which is about as long."""
        return Alone("synthetic", self._kind, salt=6)

    def prepare(self, batches: list[Batch], model: Callable[[], Model]) -> None:
        """Write the sources, by greedy search."""
        translator, vocabulary, view = Translator(model(), beam=1), model().vocabulary, self.source
        frame, longest = self.source_frame, vocabulary.most_pieces(model().transformer.config.max_length)
        for batch in batches:
            text, examples = batch.views[view], batch.parts[view.kind].examples
            pieces = text.ids[frame.is_text(text.lengths)]
            texts = [ids.tolist() for ids in np.split(pieces, examples.lengths[:-1, 0].cumsum())]
            source_tags, target_tags = vocabulary.tag_ids[examples.languages].T.tolist()
            read_tags = [*map(vocabulary.tag, self._languages_read(examples))]
            # A young model repeats itself without end, and one such sentence would hold up the whole batch.
            limits = [min(longest, 3 * len(ids) // 2 + 5) for ids in texts]
            sources = translator.translate_ids(texts, source_tags, limits, read_tags)
            batch.views[view] = Sequences.of([*map(frame.around, sources, source_tags, target_tags)], text.device)

    def _languages_read(self, examples: Examples) -> Iterator[str]:
        for shard, cell in zip(examples.shards.tolist(), examples.cells[:, 0].tolist(), strict=True):
            yield self._stored_languages[shard][cell % len(self._stored_languages[shard])]


def unpaired(zero_shot: bool, bridged: bool = False) -> Kind:
    """Text as the target of a source that is still to be written. Its first side is what to write that from."""
    missing = "it needs --mono text in a language whose pairs train both directions"
    offers = partial(_unpaired_text, zero_shot=zero_shot, bridged=bridged)
    return Kind(2, "unpaired", "back-translated", missing, offers, lambda s: odds_of(s.unpaired_share), "window")


def _unpaired_text(store: Store, split: Split, zero_shot: bool, bridged: bool) -> Iterator[Offer]:
    partners, strangers = _back_translators(store)
    for index, shard in store.split(split).items():
        for column, code in enumerate(shard.languages if store.roles[index] is Role.OWN else ()):
            sources = partners.get(code, []) if len(shard.columns) == 1 else []
            sources = sources + strangers.get(code, []) if zero_shot else sources
            for source in sources:
                # The model writes a far better source from a side of the pair that it was taught to translate into it.
                pivots = (at for at, other in enumerate(shard.languages) if other in partners[source])
                yield index, (next(pivots, column), column), [source, code], len(sources)
    if bridged:
        yield from bridged_text(store, split)


def _back_translators(store: Store) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """For each language, those that the run's own pairs translate it from and into, and those that they never do.

    Both hold only languages that the model learns to read and to write.
    """
    own = (shard for index, shard in store.split("train").items() if store.roles[index] is Role.OWN)
    directions = {(shard.columns[a].language, shard.columns[b].language) for shard in own for a, b in shard.directions}
    partners: dict[str, list[str]] = {}
    for source, target in sorted(directions):
        if (target, source) in directions:
            partners.setdefault(target, []).append(source)
    known = directions | {(code, code) for code in partners}
    return partners, {code: [other for other in sorted(partners) if (other, code) not in known] for code in partners}
