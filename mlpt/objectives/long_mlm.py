"""MLM on long stretches of one document, which lengthens the context that a model reads in one pass."""

from pydantic import Field

from mlpt.data.batching.batch import BatchReader, View
from mlpt.data.batching.masking import Masked, mask
from mlpt.data.batching.passages import Passages, passages
from mlpt.data.batching.streams import Examples
from mlpt.model.sequences import Sequences
from mlpt.objectives.base import Setup, UnsuitedError
from mlpt.objectives.mlm import Mlm, MlmConfig


class LongMlmConfig(MlmConfig):
    length: int = Field(8192, ge=8)

    @property
    def is_essential(self) -> bool:
        """A run can do without a last stage, but one that starts with this is there to lengthen."""
        return not self.start


class MaskedPassage(View):
    def read(self, reader: BatchReader, examples: Examples) -> tuple[Sequences, Masked]:
        places = zip(examples.shards.tolist(), examples.cells[:, 0], examples.lengths[:, 0], strict=True)
        texts = [reader.store.tokens(shard)[start : start + length].copy() for shard, start, length in places]
        framed = reader.framed(texts, examples.languages[:, [0, 0]])
        masked = mask(framed, examples.keys, self.settings.rate, reader.vocabulary)
        return masked.sequences, masked


class LongMlm(Mlm):
    defaults = LongMlmConfig()

    def __init__(self, config: LongMlmConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        if setup.model.positions == "learned" and config.length > setup.model.max_length:
            raise UnsuitedError(f"the model has a table of {setup.model.max_length:,} learned positions, and no more")
        self._kind = passages(config.length)
        streams = setup.streams(self._kind)
        assert isinstance(streams, Passages)
        self.taught_length = streams.longest

    @property
    def view(self) -> View:
        return MaskedPassage("passage", self._kind, self.config, salt=9)
