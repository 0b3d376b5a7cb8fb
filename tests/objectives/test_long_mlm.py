import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlpt.config import load_config
from mlpt.data.batching.passages import passages
from mlpt.data.batching.shuffle import mix
from mlpt.support.errors import UserError
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from tests.model.padded import unpack
from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients, random_table, toy_store

ROWS_BY_DOCUMENT = 1, 40, 3, 1, 200, 12
STARTS = [row == 0 for rows in ROWS_BY_DOCUMENT for row in range(rows)]
LAST_STAGE = "objectives.long_mlm.weight=1", "objectives.long_mlm.start=0.8", "train.steps=10"


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    tables = random_table("sw", len(STARTS), starts=STARTS), random_table("en", 100), random_table("en de", 100)
    return toy_store(tmp_path_factory.mktemp("data"), *tables)


def edges(store):
    return store.offsets(0)[np.cumsum([0, *ROWS_BY_DOCUMENT])]


def drawn(store, length, epochs):
    """The start and the end of each passage."""
    streams = passages(length).open(store, "train", store.vocabulary)
    rows = np.tile(np.arange(streams.rows[0]), epochs)
    examples, _ = streams.examples(np.zeros_like(rows), rows, mix(np.arange(len(rows)), length), 512)
    return examples.cells[:, 0], examples.cells[:, 0] + examples.lengths[:, 0]


def curriculum_of(store, *settings):
    return Curriculum(load_config("tiny", [*LAST_STAGE, *settings]), store, store.vocabulary)


@given(length=st.integers(8, 3000))
def test_a_passage_is_as_much_of_one_document_as_fits(documents, length):
    bounds, (starts, ends) = edges(documents), drawn(documents, length, epochs=5)
    owners = bounds.searchsorted(starts, "right") - 1
    assert (ends <= bounds[owners + 1]).all()
    assert (ends - starts == np.minimum(np.diff(bounds)[owners], length - 2)).all()


def test_every_token_is_met_and_none_much_more_than_once_an_epoch(documents):
    met = np.zeros(edges(documents)[-1])
    for start, end in zip(*drawn(documents, 100, epochs=400), strict=True):
        met[start:end] += 1 / 400
    assert met.min() > 0 and np.median(met) == pytest.approx(1, abs=0.1) and met.max() < 2.1


def test_the_encoder_reads_the_documents_own_tokens(documents):
    kind = passages(700)
    bench = Bench(documents, tokens=2500, objectives={"long_mlm": {"length": 700}}, kinds=(kind,))
    update, whole = bench.run({"long_mlm": 1})
    masked = update.batches[0].answers[bench.objectives["long_mlm"].view]
    masked.sequences.ids[masked.positions] = masked.targets
    texts, stored = unpack(masked.sequences), documents.tokens(0).tobytes()
    assert max(map(len, texts)) == 700
    assert all(np.array(text[1:-1], documents.tokens(0).dtype).tobytes() in stored for text in texts)
    assert update.counts["long_mlm"] == len(masked.targets)
    assert_same_gradients(bench.run({"long_mlm": 1}, micro_batch_tokens=700)[1], whole)


def test_a_model_claims_only_the_length_that_it_was_taught(documents):
    curriculum = curriculum_of(documents, "objectives.long_mlm.length=1000")
    assert [curriculum.model_config(step).max_length for step in (8, 9, 10)] == [512, 1000, 1000]
    assert "Passages have up to 1,000 tokens, and the model will read 1,000 in one pass." in curriculum.notes
    update, _ = curriculum.update(9, curriculum.planner.first_cursors(), World(0, 1, torch.device("cpu"), None))
    assert {"mlm", "long_mlm", "translation"} <= update.weights.keys()
    assert curriculum_of(documents).model_config(10).max_length == np.diff(edges(documents)).max() + 2


def test_it_is_off_with_a_reason_where_it_cannot_lengthen(documents, store):
    for curriculum, reason in (
        (curriculum_of(store), "no documents"),
        (curriculum_of(documents, "model.positions=learned"), "512 learned positions"),
    ):
        assert any("long_mlm objective is off" in note and reason in note for note in curriculum.notes)
        assert curriculum.model_config(10).max_length == 512
    with pytest.raises(UserError, match="long_mlm objective cannot train: the data has no documents"):
        curriculum_of(store, "objectives.long_mlm.start=0")


def test_a_micro_batch_that_is_dealt_no_passage_reads_next_to_nothing(documents):
    curriculum = curriculum_of(documents, "objectives.long_mlm.length=1000", "train.micro_batch_tokens=400")
    update, _ = curriculum.update(9, curriculum.planner.first_cursors(), World(0, 1, torch.device("cpu"), None))
    view = curriculum.objectives["long_mlm"].view
    wasted = [len(batch.views[view].ids) for batch in update.batches if not batch.parts[view.kind].weight]
    assert wasted and max(wasted) < 100
