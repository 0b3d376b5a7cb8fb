"""On-line back-translation: the model translates text, then learns to get it back from its translation."""

import numpy as np

from mlpt.data.batching.batch import Batch, View
from mlpt.data.batching.streams import Kind
from mlpt.inference.translation.translator import Translator
from mlpt.model.sequences import Sequences
from mlpt.model.stored import Model
from mlpt.objectives.base import Setup
from mlpt.objectives.translation import Translation


class Backtranslation(Translation):
    validates = False
    source = View.SYNTHETIC

    @staticmethod
    def obstacle(setup: Setup) -> str | None:
        if Kind.UNPAIRED not in setup.kinds:
            return "it needs --mono text in a language whose pairs train both directions"
        return Translation.obstacle(setup)


def write_sources(batches: list[Batch], model: Model) -> None:
    """Supply the synthetic view of each micro-batch, by greedy search."""
    translator, vocabulary = Translator(model, beam=1), model.vocabulary
    longest = model.transformer.config.max_length - 2
    for batch in batches:
        inputs = batch.forced[View.SYNTHETIC].inputs
        texts = [ids[1:].tolist() for ids in np.split(inputs.ids, inputs.starts[1:])]
        tags = (vocabulary.piece_count + batch.languages(View.SYNTHETIC)).tolist()
        # A young model repeats itself without end, and one such sentence would hold up the whole batch.
        limits = [min(longest, 3 * len(text) // 2 + 5) for text in texts]
        sources = translator.translate_ids(texts, tags, limits)
        batch.views[View.SYNTHETIC] = Sequences.of(
            [[vocabulary.bos, *ids, vocabulary.eos] for ids in sources], inputs.device
        )
