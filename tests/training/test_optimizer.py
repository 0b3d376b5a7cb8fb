import copy

import pytest
import torch
from torch import nn

from mlpt.config import TrainConfig
from mlpt.training.distributed.world import World
from mlpt.training.optimizer import Fragment, ShardedOptimizer, orthogonalize


@pytest.mark.parametrize(("name", "tolerance"), [("adamw", 1e-5), ("muon", 0.35)])  # each leaves singular values near 1
def test_steps_equal_torchs_own_optimiser(name, tolerance):
    torch.manual_seed(0)
    config = TrainConfig(optimizer=name, lr=0.01, muon_lr_factor=1, weight_decay=0.5)
    layers = nn.ModuleList(nn.Linear(*shape, bias=False) for shape in [(8, 24), (24, 8), (24, 8)])
    module = nn.ModuleDict({"encoder": nn.ModuleDict({"layers": layers})})
    reference = list(copy.deepcopy(module).parameters())
    if name == "muon":
        expected = torch.optim.Muon(reference, lr=0.01, weight_decay=0.5, momentum=config.muon_momentum)
    else:
        expected = torch.optim.AdamW(reference, lr=0.01, weight_decay=0.5, betas=config.betas)

    optimizer = ShardedOptimizer(module, config, World(0, 1, torch.device("cpu"), None), "fp32")
    start = nn.utils.parameters_to_vector(module.parameters()).detach()
    flat, named = start.clone(), list(module.named_parameters())
    optimizer.param_groups[0]["params"] = [flat]
    fragments = [
        Fragment(key, tensor.shape, 0, 192, flat, 192 * index, False) for index, (key, tensor) in enumerate(named)
    ]
    optimizer.bind(fragments)
    for _ in range(5):
        flat.grad = torch.randn_like(flat)
        for parameter, gradient in zip(reference, flat.grad.split(192), strict=True):
            parameter.grad = gradient.view_as(parameter).clone()
        optimizer.step()
        optimizer.applied_steps += 1
        expected.step()
    wanted = nn.utils.parameters_to_vector(reference).detach()
    assert torch.dist(flat, wanted) < tolerance * torch.dist(start, wanted)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(32, 80), (80, 32), (32, 32)])
@pytest.mark.parametrize("second", [1.0, 0.12, 0.0])
def test_orthogonalisation_keeps_the_singular_vectors_and_evens_out_their_values(dtype, shape, second):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    values = torch.cat([torch.ones(1), torch.linspace(second, second / 2, 31)])
    found = left.T @ orthogonalize((left * values @ right)[None] * 1e-4, dtype)[0].float() @ right.T
    assert ((found.diagonal() - 1).abs() < 0.4)[values > 0].all()
    assert torch.linalg.matrix_norm(found - found.diagonal().diag(), 2) < 0.35
