import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from mlpt.model.kernels.loss import chunked_cross_entropy
from tests.toy import assert_same_gradients


def make_inputs(rows, vocab_size=97, bias=True, dtype=torch.float32):
    torch.manual_seed(rows)
    values = {"hidden": torch.randn(rows, 16), "weight": torch.randn(vocab_size, 16) / 2}
    values |= {"bias": torch.randn(vocab_size)} if bias else {}
    return {name: value.to(dtype) for name, value in values.items()}, torch.randint(vocab_size, (rows,))


def chunked(values, targets, smoothing):
    return chunked_cross_entropy(values["hidden"], values["weight"], targets, values.get("bias"), smoothing)


def plain(values, targets, smoothing):
    logits = values["hidden"].double() @ values["weight"].double().T + values.get("bias", 0)
    loss = F.cross_entropy(logits, targets, reduction="sum", label_smoothing=smoothing)
    return loss.float(), F.cross_entropy(logits, targets, reduction="none").float()


def run(loss_function, values, targets, smoothing, scale=0.37):
    leaves = {name: value.clone().requires_grad_() for name, value in values.items()}
    loss, nll = loss_function(leaves, targets, smoothing)
    (loss * scale).backward()
    return (loss, nll), {name: leaf.grad for name, leaf in leaves.items()}


@pytest.mark.parametrize("rows", [1, 256, 700])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_chunked_equals_plain(rows, bias, smoothing):
    inputs = *make_inputs(rows, bias=bias), smoothing
    (losses, gradients), (expected, expected_gradients) = run(chunked, *inputs), run(plain, *inputs)
    torch.testing.assert_close(losses, expected)
    assert_same_gradients(gradients, expected_gradients)
    with torch.no_grad():
        torch.testing.assert_close(chunked(*inputs), expected)


def test_no_rows_give_zero_loss_and_zero_gradients():
    (loss, nll), gradients = run(chunked, *make_inputs(0), 0.1)
    assert loss == 0 and nll.shape == (0,)
    assert not any(gradient.any() for gradient in gradients.values())


def test_a_target_too_unlikely_for_float32_has_its_true_loss():
    values, targets = make_inputs(20)
    values["hidden"] *= 100
    (losses, _), (expected, _) = run(chunked, values, targets, 0.1), run(plain, values, targets, 0.1)
    assert expected[1].max() > 200
    torch.testing.assert_close(losses, expected, atol=1e-3, rtol=1e-5)


def test_fp16_keeps_gradients_that_only_the_loss_scale_brings_into_range():
    values, targets = make_inputs(4, vocab_size=20_000, bias=False, dtype=torch.float16)
    values["weight"] *= 2
    (losses, gradients), (expected, exact) = (run(loss, values, targets, 0, scale=4096) for loss in (chunked, plain))
    torch.testing.assert_close(losses, expected)
    assert (exact["weight"].float().abs() / 4096 < 2**-24).float().mean() > 0.1
    torch.testing.assert_close(gradients, exact, rtol=2e-3, atol=1e-6)


def test_bf16_is_as_close_as_its_rounding_allows():
    inputs = *make_inputs(300, vocab_size=2000, dtype=torch.bfloat16), 0.1
    ((loss, _), gradients), ((expected, _), exact) = run(chunked, *inputs), run(plain, *inputs)
    assert loss.item() == pytest.approx(expected.item(), rel=2e-3)
    assert_same_gradients(gradients, exact, tolerance=1e-2)


def test_the_full_logits_never_exist():
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    with Watch():
        run(chunked, *make_inputs(4096, vocab_size=500), 0.1)
    assert 0 < max(sizes) <= 4096 * 500 / 8
