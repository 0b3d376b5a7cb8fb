from mlpt.config import load_config
from mlpt.data.batching.plan import Planner
from mlpt.data.batching.streams import MONO, PAIRS
from mlpt.objectives.mlm import MaskedText, MlmConfig

MASKED = MaskedText("masked", MONO, MlmConfig())


def toy_planner(store, *settings, kinds=(MONO, PAIRS)):
    config = load_config("tiny", ["sampling.mono_share=0.25", "sampling.copy_share=0", *settings])
    streams = {kind: kind.open(store, "train", store.vocabulary) for kind in kinds}
    return Planner(streams, {}, config.sampling, config.train, config.model.max_length)
