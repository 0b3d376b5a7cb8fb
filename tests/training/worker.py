"""One rank of a test: runs `mlpt` command lines in turn, each with the faults that the test asks for."""

import json
import os
import signal
import sys
import time
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import torch
from deepspeed.accelerator import get_accelerator

from mlpt.cli.main import run
from mlpt.training.distributed.engine import Engine
from mlpt.training.monitoring import monitor

# DeepSpeed refuses fp16 on most CPUs only because it is slow there.
get_accelerator().is_fp16_supported = lambda: True
# A CPU with bf16 would take it by default, and for Muon in fp16. These runs must round alike on every machine.
torch.cpu._is_avx512_bf16_supported = lambda: False
monitor.matmul_ceiling = cache(monitor.matmul_ceiling)  # measured once for all of a rank's commands
real_train = Engine.train


# What is summed over the ranks, by its number of dimensions.
SHARED = {"own-norm": 0, "own-negatives": 2, "own-half-matrix": 3}


def replaced(owner, name, value):
    (patcher := patch.object(owner, name, value)).start()
    return patcher.stop


def keep_own(dimensions):
    """The rank takes part in the sum, and then goes on with its own share."""
    all_reduce = torch.distributed.all_reduce

    def forgetful(tensor, *arguments, **options):
        return all_reduce(tensor.clone() if tensor.ndim == dimensions else tensor, *arguments, **options)

    return replaced(torch.distributed, "all_reduce", forgetful)


def strike(fault, engine, update):
    """Cause the fault in the coming update, and return what undoes it."""
    if fault in SHARED:
        return keep_own(SHARED[fault])
    if fault == "new-dropout":  # a recomputed layer draws other masks than it had
        return replaced(torch, "set_rng_state", lambda _: None)
    if fault == "overflow":
        weight = engine._mixture.model.encoder.layers[0].ffn.up.weight
        return weight.register_hook(lambda gradient: gradient * torch.inf).remove
    if fault == "miscount":  # by one token
        update.counts["translation" if "translation" in update.counts else "mlm"] += 1
    elif fault == "counted-stand-in":
        for batch in update.batches:
            batch.parts = {kind: replace(part, weight=1.0) for kind, part in batch.parts.items()}
    elif fault == "hang":
        time.sleep(600)
    elif fault == "memory":
        torch.empty(1 << 50)
    else:
        os.kill(os.getpid(), signal.Signals[fault])
    return lambda: None


def with_faults(faults):
    """`faults` maps the number of an update, counted in this command, to a fault of the last rank."""
    updates = 0

    def train(engine, update, lr):
        nonlocal updates
        updates += 1
        is_struck = str(updates) in faults and engine._world.rank == engine._world.size - 1
        undos = [strike(fault, engine, update) for fault in faults[str(updates)].split("+")] if is_struck else []
        applied = real_train(engine, update, lr)
        for undo in undos:
            undo()
        return applied

    return train


if __name__ == "__main__":
    for words, faults in json.loads(sys.argv[1]):
        Engine.train = with_faults(faults)
        print("status", run(words), flush=True)
