"""The decoder learns from monolingual text, by restoring a sentence from a shuffled copy with gaps."""

from mlpt.data.batching.batch import View
from mlpt.data.batching.streams import Kind
from mlpt.objectives.base import NO_DECODER, NO_TEXT, Setup
from mlpt.objectives.translation import Translation


class Denoising(Translation):
    source = View.NOISED

    @staticmethod
    def obstacle(setup: Setup) -> str | None:
        if Kind.MONO not in setup.kinds:
            return NO_TEXT
        return None if setup.model.decoder_layers else NO_DECODER
