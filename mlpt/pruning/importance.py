"""What each head, feed-forward unit and layer matters, from one backward pass over each probe.

Removing a part takes its output away. To first order, that changes the loss by the output times its gradient, and a
part's importance is the square of this, summed over tokens (Molchanov et al., 2019). C is a sublayer's channels.
"""

from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from mlpt.model.transformer import Stack, Transformer
from mlpt.pruning.probes import Probe


class Importance:
    def __init__(self, transformer: Transformer, probes: list[Probe]) -> None:
        zeros = transformer.embedding.new_zeros
        stacks = {name: stack for name, stack in transformer.named_children() if isinstance(stack, Stack)}
        # By module name: a score for each head or unit of a sublayer, and for each layer of a stack.
        self.scores = {name: zeros(len(stack.layers)) for name, stack in stacks.items()}
        # For each sublayer, the sums of products [C, C] of what its output projection reads.
        self.moments: dict[str, Tensor] = {}
        with ExitStack() as hooks, torch.enable_grad():
            for name, stack in stacks.items():
                hooks.enter_context(stack.input_norm.register_forward_hook(_start_gradients))
                for number, layer in enumerate(stack.layers):
                    hooks.enter_context(layer.register_forward_hook(partial(self._see_layer, name, number)))
            for name, sublayer in transformer.sublayers().items():
                channels = sublayer.output.in_features
                self.scores[name] = zeros(getattr(transformer.config, sublayer.size))
                self.moments[name] = zeros(channels, channels)
                hooks.enter_context(sublayer.output.register_forward_pre_hook(partial(self._see_sublayer, name)))
            self._found = {name: torch.zeros_like(scores) for name, scores in self.scores.items()}
            for probe in probes:
                probe.signal(transformer).backward()
                for name, found in self._found.items():
                    # Each probe has the same vote, so a language with large losses does not decide alone.
                    self.scores[name] += found / found.sum().clamp(min=torch.finfo(found.dtype).tiny)
                    found.zero_()

    def _see_sublayer(self, name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        values_TC, found = inputs[0].detach(), self._found[name]
        self.moments[name].addmm_(values_TC.T, values_TC)
        inputs[0].register_hook(partial(_add_effects, found, values_TC))

    def _see_layer(self, name: str, number: int, _: nn.Module, inputs: tuple[Tensor, ...], output_TD: Tensor) -> None:
        found = self._found[name][number : number + 1]
        output_TD.register_hook(partial(_add_effects, found, (output_TD - inputs[0]).detach()))


def _start_gradients(_: nn.Module, __: object, embedded_TD: Tensor) -> Tensor:
    """The weights stay frozen, since only the activations need gradients."""
    return embedded_TD.detach().requires_grad_()


def _add_effects(found: Tensor, values_TC: Tensor, gradient_TC: Tensor) -> None:
    """The channels fall into as many equal groups as `found` has entries."""
    found += (values_TC * gradient_TC).unflatten(1, (len(found), -1)).sum(2).square().sum(0)
