"""Local and global attention over long sequences, off the flash kernel and on it."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from mlpt.config import load_config
from mlpt.hardware import CARDS, acting_as
from mlpt.model.kernels.attention import packed_attention
from mlpt.model.sequences import Sequences
from mlpt.support.errors import UserError
from mlpt.training import doctor
from mlpt.training.planning import rehearsal
from mlpt.training.planning.meter import Meter

HEADS, WIDTH, REACH = 2, 8, 20


def packed(lengths, device="cpu") -> Sequences:
    return Sequences(np.zeros(sum(lengths), np.int64), np.array(lengths), torch.device(device))


def masked(lengths, causal, window, query, key, value, bias=None):
    outputs = []
    for own_query, own_key, own_value in zip(*(each.split(lengths) for each in (query, key, value)), strict=True):
        offsets = torch.arange(len(own_key)) - torch.arange(len(own_key))[:, None]
        scores = torch.einsum("thk,shk->hts", own_query, own_key) / WIDTH**0.5
        if bias is not None:
            scores = scores + bias[:, offsets.clamp(-REACH, REACH) + REACH]
        is_hidden = (offsets.abs() > (window or len(own_key))) | ((offsets > 0) & causal)
        outputs.append(torch.einsum("hts,shk->thk", scores.masked_fill(is_hidden, -torch.inf).softmax(2), own_value))
    return torch.cat(outputs)


@settings(max_examples=10)
@given(
    st.lists(st.integers(1, 70) | st.integers(500, 620), min_size=1, max_size=3),
    st.sampled_from([0, 1, 16, 33, 64, 250, 700]),
    st.booleans(),
    st.booleans(),
)
@example([600, 3, 520], 0, False, True)
@example([600, 600, 40], 250, False, False)
@example([513, 1], 64, False, True)
@example([*[2] * 40, 530], 0, True, False)
def test_results_and_gradients_equal_a_plain_mask(lengths, window, causal, has_bias):
    torch.manual_seed(sum(lengths))
    inputs = [torch.randn(sum(lengths), HEADS, WIDTH, requires_grad=True) for _ in range(3)]
    bias = [torch.randn(HEADS, 2 * REACH + 1, requires_grad=True)] * has_bias
    own, direction = packed(lengths), torch.randn_like(inputs[0])
    attend = packed_attention(own, own, inputs[0], HEADS, WIDTH, causal, window, *bias)
    outputs = attend(*inputs), masked(lengths, causal, window, *inputs, *bias)
    found, expected = ([each, *torch.autograd.grad(each, inputs + bias, direction)] for each in outputs)
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=2e-5)
    with torch.no_grad():
        torch.testing.assert_close(attend(*inputs), expected[0], rtol=1e-5, atol=2e-5)


def cost(length, device, dtype, width=WIDTH, has_bias=False, **options):
    """The peak bytes of one layer's attention, forward and backward, on a long text among many short ones."""
    own = packed([length, *[4] * (length // 16)], device)
    inputs = [torch.zeros(len(own.ids), HEADS, width, device=device, dtype=dtype, requires_grad=True) for _ in range(3)]
    bias = torch.zeros(HEADS, 41, device=device, dtype=dtype, requires_grad=True) if has_bias else None
    with Meter(device) as meter:
        packed_attention(own, own, inputs[0], HEADS, width, bias_HO=bias, **options)(*inputs).sum().backward()
    return meter.peak_bytes


KINDS = [{}, {"causal": True}, {"window": 64}, {"has_bias": True}, {"window": 64, "has_bias": True}]


@pytest.fixture
def gpu_kernels(monkeypatch):
    for name in ("rms_norm", "scaled_dot_product_attention"):
        monkeypatch.setattr(F, name, getattr(F, name))
    rehearsal._use_gpu_kernels()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("options", KINDS, ids=str)
def test_a_cpu_holds_no_score_for_every_pair(dtype, options):
    assert cost(1280, "cpu", dtype, **options) < 2.2 * cost(640, "cpu", dtype, **options)


@pytest.mark.parametrize("card", ["h100", "t4"])
@pytest.mark.parametrize("options", KINDS, ids=str)
def test_a_gpu_holds_no_score_for_every_pair(gpu_kernels, card, options):
    with acting_as(CARDS[card]):
        assert cost(2048, "meta", torch.float16, **options) < 2.2 * cost(1024, "meta", torch.float16, **options)


def test_a_local_layer_does_linear_work_without_flash():
    def products(length):
        with acting_as(CARDS["t4"]), FlopCounterMode(display=False) as counter:
            cost(length, "meta", torch.float16, window=64)
        return counter.get_total_flops()

    assert products(32000) == pytest.approx(32 * products(1000), rel=0.03)


def test_the_flash_kernel_is_given_the_window():
    own, like = packed([9000, 5], "meta"), torch.empty(0, device="meta", dtype=torch.bfloat16)
    kernels = [packed_attention(own, own, like, HEADS, WIDTH, window=window) for window in (64, 0)]
    assert [kernel.keywords["window_size"] for kernel in kernels] == [(64, 64), (-1, -1)]


def test_the_doctor_notices_a_window_that_is_off_by_one(monkeypatch):
    assert "are right" in doctor._attention(torch.device("cpu"))
    monkeypatch.setattr(doctor, "packed_attention", lambda *given, window: packed_attention(*given, window=window - 1))
    with pytest.raises(UserError, match="Local attention is wrong"):
        doctor._attention(torch.device("cpu"))


@pytest.mark.parametrize(("written", "layers"), [("1", (1,)), ("0,1", (0, 1)), ("[0, 1]", (0, 1)), ("[]", ())])
def test_local_layers_are_a_setting(written, layers):
    assert load_config("tiny", [f"model.local_layers={written}"]).model.local_layers == layers
