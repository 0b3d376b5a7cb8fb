import torch
import torch.nn.functional as F

from mlpt.data.batching.batch import SOURCE
from mlpt.data.batching.streams import MONO
from tests.model.padded import Padded, pad, unpack
from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients


def test_a_translator_learns_the_teachers_predictions(store):
    bench = Bench(store, tokens=1500, width=16)
    update, gradients = bench.run({"distillation": 1})
    (batch,) = update.batches
    texts = unpack(batch.views[SOURCE]), unpack(batch.forced[SOURCE].inputs)
    own, taught = (Padded(model).translation_logits(*texts) for model in (bench.model, bench.teacher.transformer))
    loss = F.cross_entropy(own, taught.softmax(1))
    torch.testing.assert_close(update.losses["distillation"], loss)
    assert_same_gradients(gradients, bench.gradients_of(loss))


def test_an_encoder_learns_the_teachers_states(store):
    bench = Bench(store, decoder_layers=0)
    update, gradients = bench.run({"distillation": 1})
    ids, real = pad(bench.sentences(MONO, 0))
    loss = F.mse_loss(*(Padded(model).encode(ids, real)[real] for model in (bench.model, bench.teacher.transformer)))
    torch.testing.assert_close(update.losses["distillation"], loss)
    assert_same_gradients(gradients, bench.gradients_of(loss))
