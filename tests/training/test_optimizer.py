import copy

import pytest
import torch
from torch import nn

from mlpt.config import TrainConfig
from mlpt.training.optimizer import Fragment, ShardedOptimizer
from mlpt.training.world import World


@pytest.mark.parametrize(("name", "tolerance"), [("adamw", 1e-5), ("muon", 0.03)])  # torch's Muon rounds to bf16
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

    optimizer = ShardedOptimizer(module, config, World(0, 1, torch.device("cpu"), None))
    start = nn.utils.parameters_to_vector(module.parameters()).detach()
    flat, named = start.clone(), list(module.named_parameters())
    optimizer.param_groups[0]["params"] = [flat]
    fragments = [Fragment(key, tensor.shape, 0, 192, flat, 192 * index) for index, (key, tensor) in enumerate(named)]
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
