"""Fine-tuning beside transformers' Seq2SeqTrainer: real tokens a second and peak memory, in the same precision.

    python tools/bench/finetuning.py SCRATCH train.en train.sw [--model hf:NAME] [--only NAME ...] [key=value ...]

Without --model, both start from random weights in NLLB-600M's shape. Every trainer has a process of its own, and makes
updates of the size that mlpt chooses for these pairs, or of twice that. Neither validates or saves. The peer needs
`accelerate`. Memory is what torch allocates on a GPU, and the process's resident memory on a CPU.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from measure import ENVIRONMENT, run

from mlpt.data.readers.lines import read_lines
from mlpt.hardware import default_device, hardware_of, peak_memory_bytes
from mlpt.interop.loading import load_model
from mlpt.support.shipped import ds_config
from mlpt.training.distributed.engine import Engine
from mlpt.training.distributed.world import join_world
from mlpt.training.distributed.zero_config import resolve_zero_config
from mlpt.training.job import tuned_process
from mlpt.training.planning.rehearsal import fitted_zero_config
from mlpt.training.setup.opening import Job, open_job
from mlpt.workflows.preparing import inputs_from

DEVICE = torch.device(default_device().replace("cuda", "cuda:0"))
HARDWARE = hardware_of(DEVICE)
WARM_UPDATES, TIMED_UPDATES = (6, 20) if HARDWARE.is_gpu else (1, 2)
CPU_PEER_SENTENCES = 8  # of a micro-batch; more take more memory and padding, and no less time


@dataclass(frozen=True)
class Entrant:
    settings: tuple[str, ...] | None = None  # mlpt's; None for the peer
    deepspeed_config: Path | None = None
    optimizer: str = "adamw_torch_fused"
    freezes_embedding: bool = False
    compiles: str = ""
    times: int = 1  # the size of an update
    by_default: bool = True


ENTRANTS = {
    "mlpt": Entrant(()),
    "mlpt-2x": Entrant((), times=2, by_default=HARDWARE.is_gpu),
    "mlpt-all-pieces": Entrant(("train.pieces=all",), by_default=False),
    "mlpt-deepspeed": Entrant((), ds_config("zero1_bf16"), by_default=False),
    "peer": Entrant(),
    "peer-2x": Entrant(times=2, by_default=HARDWARE.is_gpu),
    "peer-adafactor": Entrant(optimizer="adafactor"),
    "peer-frozen-embedding": Entrant(freezes_embedding=True),
    "peer-compiled-layers": Entrant(compiles="layers", by_default=HARDWARE.is_gpu),
    "peer-compiled": Entrant(compiles="whole", by_default=False),  # which takes minutes
}


def job_of(given: argparse.Namespace, *settings: str) -> Job:
    """One direction, and no replay: replayed pairs cost as much as any."""
    inputs = inputs_from({"parallel": [[given.scratch / f"pairs.{code}" for code in given.languages]], "one_way": True})
    settings = "sampling.replay_share=0", *given.settings, *settings
    return Job(given.scratch / "run", inputs, "finetune", settings, init=given.model)


def wait_for_turn() -> None:
    print("ready", flush=True)
    input()


def mlpt_updates(given: argparse.Namespace, entrant: Entrant, plan: dict[str, Any]) -> Iterator[tuple[int, float]]:
    """Each update's tokens, and when it ended."""
    job = job_of(given, *entrant.settings or (), f"train.batch_tokens={plan['tokens']}")
    opened = open_job(replace(job, deepspeed_config=entrant.deepspeed_config))
    curriculum, train = opened.curriculum, opened.description.config.train
    with tuned_process(), join_world(timeout_minutes=10) as world:
        zero, mixture = fitted_zero_config(opened, world), opened.build_mixture(world)
        scales = opened.rate_scales(mixture)
        opened.release_parent()
        wait_for_turn()
        engine = Engine(mixture, train, zero, world, given.scratch / "deepspeed.log", scales)
        updates = curriculum.updates(1, curriculum.planner.first_cursors(), world)
        for step, update, _ in islice(updates, WARM_UPDATES + given.updates):
            if not engine.train(update, train.lr_at(step)) and step > WARM_UPDATES:
                sys.exit(f"Update {step} was skipped.")
            yield sum(int(examples.tokens.sum()) for examples in update.plan.values()), now()
        updates.close()


def peer_updates(given: argparse.Namespace, entrant: Entrant, plan: dict[str, Any]) -> list[tuple[int, float]]:
    import transformers

    name, ends = given.model.removeprefix("hf:"), []
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32, attn_implementation="sdpa")
    model.config.use_cache = False
    for module in model.modules():  # mlpt drops no attention weights, and a CPU's fast kernel cannot
        if type(module).__name__.endswith("Attention") and hasattr(module, "dropout"):
            module.dropout = 0.0
        if entrant.compiles == "layers" and isinstance(module, transformers.GradientCheckpointingLayer):
            module.compile(dynamic=True)
    model.get_input_embeddings().requires_grad_(not entrant.freezes_embedding)
    micro_batches, updates = peer_batches(given, plan["tokens"])

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            ends.append(now())

    settings = transformers.Seq2SeqTrainingArguments(
        str(given.scratch / "peer"),
        per_device_train_batch_size=len(updates[0]) // micro_batches,
        gradient_accumulation_steps=micro_batches,
        max_steps=len(updates),
        optim=entrant.optimizer,
        bf16=plan["precision"] == "bf16",
        fp16=plan["precision"] == "fp16",
        use_cpu=not HARDWARE.is_gpu,
        torch_compile=entrant.compiles == "whole",
        dataloader_num_workers=2 * HARDWARE.is_gpu,
        logging_nan_inf_filter=False,  # it waits for the device
        logging_strategy="no",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    collator = transformers.DataCollatorForSeq2Seq(tokenizer, pad_to_multiple_of=8 if HARDWARE.is_gpu else None)
    examples = [example for update in updates for example in update]
    wait_for_turn()
    trainer = transformers.Seq2SeqTrainer(model, settings, collator, examples, callbacks=[Clock()])
    trainer._get_train_sampler = lambda *_: range(len(examples))
    trainer.train()
    return [(sum(map(size, update)), end) for update, end in zip(updates, ends, strict=True)]


def peer_batches(given: argparse.Namespace, tokens: int) -> tuple[int, list[list[dict[str, list[int]]]]]:
    """How many micro-batches an update has, and each update's examples.

    The trainer's own sampler groups them by length. It puts the longest first, so a short run draws from a whole pass.
    """
    from transformers.trainer_pt_utils import get_length_grouped_indices

    tokenizer = load_model(given.model).tokenizer()
    sources, targets = (tokenizer.encode(list(read_lines(given.scratch / f"pairs.{code}"))) for code in given.languages)
    tags = [tokenizer.tag(code) for code in given.languages]
    examples = [
        {
            "input_ids": tokenizer.source_frame.around(source, *tags),
            "labels": tokenizer.target_frame.around(target, *tags)[1:],
        }
        for source, target in zip(sources, targets, strict=True)
    ]
    sizes = list(map(size, examples))
    sentences = round(tokens * len(sizes) / sum(sizes))
    micro_batches = 1 if HARDWARE.is_gpu else max(1, round(sentences / given.peer_sentences))
    each = round(sentences / micro_batches)
    order = get_length_grouped_indices(sizes, each, generator=torch.Generator().manual_seed(0))
    whole = [order[first : first + each] for first in range(0, len(order) - each + 1, each)]
    dice, count = random.Random(0), WARM_UPDATES + given.updates
    drawn = ([at for batch in dice.choices(whole, k=micro_batches) for at in batch] for _ in range(count))
    return micro_batches, [[examples[at] for at in update] for update in drawn]


def size(example: dict[str, list[int]]) -> int:
    return len(example["input_ids"]) + len(example["labels"])


def now() -> float:
    torch.get_device_module(DEVICE).synchronize()
    return time.perf_counter()


def compete(given: argparse.Namespace) -> None:
    entrant, plan = ENTRANTS[given.entrant], json.loads((given.scratch / "plan.json").read_text())
    plan["tokens"] *= entrant.times
    updates = list((peer_updates if entrant.settings is None else mlpt_updates)(given, entrant, plan))
    speed = sum(tokens for tokens, _ in updates[WARM_UPDATES:]) / (updates[-1][1] - updates[WARM_UPDATES - 1][1])
    print(json.dumps([speed, peak_memory_bytes(DEVICE) / 1e9]))


def set_up(given: argparse.Namespace) -> None:
    given.scratch.mkdir(parents=True, exist_ok=True)
    if given.model == f"hf:{given.scratch / 'nllb'}" and not (given.scratch / "nllb/model.safetensors").exists():
        run(sys.executable, Path(__file__).with_name("nllb_shape.py"), given.scratch / "nllb", *given.files)
    pairs = zip(*map(read_lines, given.files), strict=True)
    kept = list(islice((pair for pair in pairs if all(0 < len(side.split()) <= 100 for side in pair)), given.pairs))
    for code, lines in zip(given.languages, zip(*kept, strict=True), strict=True):
        (given.scratch / f"pairs.{code}").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    train = open_job(replace(job_of(given), is_outline=True)).description.config.train
    plan = {"tokens": train.batch_tokens, "precision": resolve_zero_config(None, train, HARDWARE, 1).precision}
    (given.scratch / "plan.json").write_text(json.dumps(plan))
    print(f"{HARDWARE.name}, {plan['precision']}, {len(kept):,} pairs, {plan['tokens']:,} tokens an update", flush=True)


def start(name: str, scratch: Path) -> subprocess.Popen[str]:
    with (scratch / f"{name}.log").open("w") as log:
        command, pipe = [sys.executable, *sys.argv, "--entrant", name], subprocess.PIPE
        return subprocess.Popen(command, env=ENVIRONMENT, stdin=pipe, stdout=pipe, stderr=log, text=True)


def race(given: argparse.Namespace) -> None:
    """Beside a GPU, all load at once, which saves time. They train in turn."""
    names = given.only or [name for name, entrant in ENTRANTS.items() if entrant.by_default]
    loaded, own = {name: start(name, given.scratch) for name in names if HARDWARE.is_gpu}, None
    for process in loaded.values():
        assert process.stdout is not None
        process.stdout.readline()
    for name in names:
        process = loaded.get(name) or start(name, given.scratch)
        try:
            output = process.communicate("\n", given.seconds)[0]
        except subprocess.TimeoutExpired:
            process.kill()
            print(f"{name:22} did not finish in {given.seconds} s", flush=True)
            continue
        if process.returncode:
            print(f"{name:22} failed:\n{(given.scratch / f'{name}.log').read_text()[-1500:]}", flush=True)
            continue
        speed, memory = json.loads(output.splitlines()[-1])
        own = own or (name, speed, memory)
        ratios = f"{own[0]} has {own[1] / speed:.2f} times the speed, in {own[2] / memory:.2f} of the memory"
        print(f"{name:22} {speed:10,.1f} tokens/s {memory:6.2f} GB   {ratios * (name != own[0])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("files", type=Path, nargs=2, metavar="NAME.LANG")
    parser.add_argument("settings", nargs="*", help="for mlpt")
    parser.add_argument("--model", metavar="hf:NAME")
    parser.add_argument("--pairs", type=int, help="take only the first so many")
    parser.add_argument("--only", nargs="+", choices=ENTRANTS, metavar="NAME", help=f"of: {', '.join(ENTRANTS)}")
    parser.add_argument("--updates", type=int, default=TIMED_UPDATES, help="to time")
    parser.add_argument("--seconds", type=int, help="the most that each trainer may take")
    parser.add_argument("--peer-sentences", type=int, default=CPU_PEER_SENTENCES, help="of a micro-batch on a CPU")
    parser.add_argument("--entrant", help=argparse.SUPPRESS)
    given = parser.parse_intermixed_args()
    given.languages = [path.name.removesuffix(".gz").rpartition(".")[2] for path in given.files]
    given.model = given.model or f"hf:{given.scratch / 'nllb'}"
    if given.entrant:
        compete(given)
    else:
        set_up(given)
        race(given)


if __name__ == "__main__":
    main()
