"""Text that is longer than the model reads at once."""

import pytest
import torch

from mlpt.config import Config
from mlpt.data.batching.streams import MONO
from mlpt.objectives.backtranslation import unpaired
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.validation import Validator
from tests.toy import Table, random_table, toy_store

MAX_LENGTH = 16
ALONE = World(0, 1, torch.device("cpu"), None)


def curriculum_of(store):
    config = Config.model_validate(
        {
            "model": {"max_length": MAX_LENGTH},
            "train": {"batch_tokens": 3000, "steps": 10},
            "sampling": {"max_passes": None},
            "objectives": {"mlm": {"weight": 1}, "backtranslation": {"weight": 1, "start": 0}},
        }
    )
    return Curriculum(config, store, store.vocabulary)


@pytest.mark.parametrize("kind", [MONO, unpaired(zero_shot=False)])
def test_every_piece_of_long_monolingual_text_is_trained_on(tmp_path, kind):
    text = list(range(270, 310))
    curriculum = curriculum_of(toy_store(tmp_path, Table(["de"], [[text]] * 20), random_table("en de", 20)))
    update, _ = curriculum.update(1, curriculum.planner.first_cursors(), ALONE)
    examples = update.plan[kind][update.plan[kind].shards == 0]
    windows = {tuple(ids.tolist()) for ids in curriculum.reader(ALONE.device).pieces(examples, -1)}
    assert windows == {tuple(text[start : start + MAX_LENGTH - 2]) for start in (0, 14, 26)}
    assert not any("skipped" in note for note in curriculum.notes)


def test_long_monolingual_text_is_validated_on(tmp_path):
    store = toy_store(tmp_path, random_table("de", 5), random_table("de", 5, (30, 40)))
    store.shards = store.shards[0], store.shards[1].model_copy(update={"split": "valid"})
    examples = Validator(curriculum_of(store), ALONE, lambda: None).plan[MONO]
    assert examples.lengths.ravel().tolist() == [MAX_LENGTH - 2] * 5
