"""Time and memory against the length of a text: ModernBERT-base on mlpt's layers and in `transformers`.

    python tools/bench/long_texts.py read|train [--lengths N ...] [--attention sdpa eager ...] [--device cuda]
    python tools/bench/long_texts.py layer [--device cuda]

`read` is one forward pass of the encoder, and `train` adds the backward pass. `layer` is one local layer of mlpt's,
both ways. Each figure comes from a process of its own, and memory is that process's peak, weights included. A CPU works
in float32 with the real weights. A GPU works in half precision with random weights, and needs no network.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from measure import run

from mlpt.hardware import hardware_of, peak_memory_bytes
from mlpt.interop.families.modernbert import MODERNBERT
from mlpt.interop.hub import hub_config, hub_name
from mlpt.interop.published.settings import our_config
from mlpt.interop.published.weights import our_weights, read_checkpoint
from mlpt.model.sequences import Sequences
from mlpt.model.stored import transformer_from
from mlpt.model.transformer import Transformer

REAL = "hf:answerdotai/ModernBERT-base"
LENGTHS = {"read": [512, 1000, 2000, 4000, 8192], "train": [512, 2000, 4000], "layer": [1000 * 2**n for n in range(6)]}
GPU_REPEATS, WARM_UP_TOKENS = 10, 256

Encode = Callable[[list[int]], torch.Tensor]


def ours(arguments: argparse.Namespace) -> tuple[torch.nn.Module, Encode]:
    spec, theirs = arguments.model, hub_config(arguments.model)
    config = our_config(spec, theirs).model_copy(update={"mlm_transform": False})
    if arguments.work == "layer":
        model = Transformer(config.model_copy(update={"encoder_layers": 1, "local_layers": (0,)}), theirs.vocab_size)
    else:
        weights = our_weights(spec, read_checkpoint(spec, MODERNBERT), MODERNBERT, config, theirs.vocab_size)
        model = transformer_from(config, theirs.vocab_size, weights)
    return model, lambda ids: model.encode(Sequences.of([ids], arguments.device))


def peer(arguments: argparse.Namespace) -> tuple[torch.nn.Module, Encode]:
    attention, _, compiles = arguments.system.partition("+")
    model = transformers.AutoModel.from_pretrained(hub_name(arguments.model), attn_implementation=attention)
    call = torch.compile(model, dynamic=False) if compiles else model
    return model, lambda ids: call(torch.tensor([ids], device=arguments.device)).last_hidden_state[0]


def text(spec: str, length: int) -> list[int]:
    """mlpt's own docs, or random ids for random weights."""
    if spec != REAL:
        return torch.randint(1000, 50000, (length,), generator=torch.Generator()).tolist()
    pages = "\n".join(path.read_text() for path in sorted((Path(__file__).parents[2] / "docs/explanation").iterdir()))
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub_name(spec))
    return tokenizer(pages * (1 + length // 8192), truncation=True, max_length=length)["input_ids"]


def measure(arguments: argparse.Namespace) -> None:
    device, ids = torch.empty(0, device=arguments.device).device, text(arguments.model, arguments.lengths[0])
    (model, encode), hardware = (ours if arguments.system == "mlpt" else peer)(arguments), hardware_of(device)
    model.to(device, hardware.decoding_dtype).requires_grad_(arguments.work != "read")

    def timed(ids: list[int]) -> tuple[float, torch.Tensor]:
        model.zero_grad()
        start = time.perf_counter()
        with torch.set_grad_enabled(arguments.work != "read"):
            states = encode(ids)
        if states.requires_grad:
            states.float().square().mean().backward()
        states[0, 0].item()  # waits for a GPU
        return time.perf_counter() - start, states.detach()

    is_compiled = arguments.system not in ("mlpt", "sdpa", "eager")
    timed(ids if hardware.is_gpu or is_compiled else ids[:WARM_UP_TOKENS])
    seconds, states = min((timed(ids) for _ in range(GPU_REPEATS if hardware.is_gpu else 1)), key=lambda run: run[0])
    print(json.dumps([seconds, peak_memory_bytes(device)]))
    torch.save(states.float().cpu(), arguments.states)


def compare(arguments: argparse.Namespace, scratch: Path) -> None:
    if not (spec := arguments.model or (REAL if arguments.device == "cpu" else None)):
        transformers.ModernBertModel(transformers.ModernBertConfig()).save_pretrained(scratch)
        spec = f"hf:{scratch}"
    for length in arguments.lengths or LENGTHS[arguments.work]:
        for system in ["mlpt", *([] if arguments.work == "layer" else arguments.attention)]:
            options = "--device", arguments.device, "--model", spec, "--lengths", length, "--system", system
            output = run(sys.executable, __file__, arguments.work, *options, "--states", scratch / system)
            seconds, peak = json.loads(output.splitlines()[-1])
            line = f"{arguments.work} {length:>6,} tokens  {system:<22}{seconds:9.4f} s{peak / 1e9:7.2f} GB"
            if system == "mlpt":
                own_seconds, own = seconds, torch.load(scratch / system)
            else:
                error = torch.dist(torch.load(scratch / system), own) / own.norm()
                line += f"  mlpt is {seconds / own_seconds:.2f} times as fast, and its states differ by {error:.0e}"
            print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", choices=LENGTHS, nargs="?", default="read")
    parser.add_argument("--lengths", type=int, nargs="+")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--model", metavar="hf:FOLDER", help="another ModernBERT, which reads random ids")
    parser.add_argument("--attention", nargs="*", default=["sdpa"], help="the peer's; flex_attention+compile compiles")
    parser.add_argument("--system", help=argparse.SUPPRESS)
    parser.add_argument("--states", help=argparse.SUPPRESS)
    if (arguments := parser.parse_args()).system:
        return measure(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        return compare(arguments, Path(scratch))


if __name__ == "__main__":
    main()
