"""What can be checked of the GPU path without one. tools/bench/gpu.py checks the rest."""

import pytest
import torch
from torch._dynamo.utils import counters

from mlpt.model import attention
from mlpt.model.fusion import fusing
from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients, random_table, toy_store

WEIGHTS = dict.fromkeys(["mlm", "tlm", "translation", "denoising", "adversarial", "contrastive", "distillation"], 1)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return toy_store(tmp_path_factory.mktemp("data"), random_table("sw", 500), random_table("en de", 500))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_an_update_reads_nothing_back_from_the_device(store, monkeypatch, dtype):
    """Meta tensors have shapes and types but no values, so whatever would wait for a GPU raises an error here."""
    monkeypatch.setattr(attention, "_has_flash_kernel", lambda *_: True)
    bench = Bench(store, dropout=0.1)
    bench.mixture.to("meta", dtype)
    update, gradients = bench.run(WEIGHTS, micro_batch_tokens=300)
    assert {loss.dtype for loss in update.losses.values()} == {torch.float32}
    assert {gradient.dtype for gradient in gradients.values()} == {dtype}
    assert len(gradients) == len(list(bench.mixture.parameters()))


def test_compiled_kernels_give_the_same_gradients_and_serve_every_length(store):
    graphs = []
    for tokens in (500, 333, 1300, 90):
        bench = Bench(store, tokens=tokens)
        _, expected = bench.run({"mlm": 1, "translation": 1})
        with fusing(True):
            _, gradients = bench.run({"mlm": 1, "translation": 1})
        assert_same_gradients(gradients, expected)
        graphs.append(counters["stats"]["unique_graphs"])
    assert graphs == [3] * 4  # the rotation, the gate and the softmax
