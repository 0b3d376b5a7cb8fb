import pytest
import torch
import torch.nn.functional as F

from mlpt.model.kernels.attention import packed_attention
from mlpt.model.sequences import Sequences

HEADS, WIDTH = 3, 8


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("longest", [30, 200])
@pytest.mark.parametrize("causal", [False, True])
def test_each_backend_equals_attention_on_each_sentence_alone(dtype, longest, causal):
    torch.manual_seed(longest)
    queries, keys = (Sequences.of([[0] * n for n in torch.randint(1, longest, (40,)).tolist()]) for _ in range(2))
    keys = queries if causal else keys
    inputs = [torch.randn(len(own.ids), HEADS, WIDTH).to(dtype).requires_grad_() for own in (queries, keys, keys)]
    found = packed_attention(queries, keys, inputs[0], HEADS, WIDTH, causal)(*inputs)

    sides = zip(inputs, (queries, keys, keys), strict=True)
    sentences = zip(*(each.float().transpose(0, 1).split(own.lengths.tolist(), 1) for each, own in sides), strict=True)
    expected = torch.cat([F.scaled_dot_product_attention(*one, is_causal=causal) for one in sentences], 1)
    expected, direction = expected.transpose(0, 1).to(dtype), torch.randn_like(found)
    results = ([output, *torch.autograd.grad(output, inputs, direction)] for output in (found, expected))
    torch.testing.assert_close(*results, rtol=0, atol=1e-5 if dtype == torch.float32 else 0.07)
