"""What the loader, the adversary and a second rank cost, and the memory of the loss. It needs two idle cores.

    python tools/bench/overheads.py SCRATCH --data DATA

DATA should have monolingual text in about 100 languages, and some pairs.
"""

import argparse
import os
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import torch
import torch.nn.functional as F
from measure import ratios, run, spread

from mlpt.config import load_config
from mlpt.data.store import Store
from mlpt.model.kernels.loss import chunked_cross_entropy
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.run.folder import METRICS, read_records

CORES = sorted(os.sched_getaffinity(0))[:2]
TOKENS_PER_RANK, STEPS, ROUNDS = 4096, 40, 3
LOSS_TOKENS, LOSS_PIECES, LOSS_WIDTH = 8192, 250_000, 64


def loader_speeds(data: Path) -> list[float]:
    """Planning, reading and masking for all objectives of `base`, at its batch size."""
    store = Store(data)
    curriculum, speeds = Curriculum(load_config("base"), store, store.vocabulary), []
    updates = curriculum.updates(1, curriculum.planner.first_cursors(), World(0, 1, torch.device("cpu"), None))
    for _ in range(ROUNDS):
        start = time.perf_counter()
        tokens = sum(each.tokens.sum() for _, update, _ in islice(updates, 10) for each in update.plan.values())
        speeds.append(tokens / (time.perf_counter() - start))
    return speeds


def train(data: Path, out: Path, cores: list[int], *settings: str) -> dict[str, float]:
    """The median figures of the `tiny` recipe, with a core for each rank."""
    ranks = len(cores)
    launcher = "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", ranks
    job = "--data", data, "--out", out, f"train.steps={STEPS}", f"train.batch_tokens={ranks * TOKENS_PER_RANK}"
    quiet = "objectives.backtranslation.weight=0", "train.log_every=1", "valid.sentences=1", "valid.bleu_sentences=0"
    pinned = "env", "OMP_NUM_THREADS=1", "taskset", "-c", ",".join(map(str, cores))
    run(*pinned, sys.executable, "-m", *launcher, "-m", "mlpt", "pretrain", *job, *quiet, *settings)
    records = read_records(out / METRICS)[10:]
    return {
        key: statistics.median(record[key] for record in records) for key in ("tokens_per_second", "data_wait_share")
    }


def one_round(data: Path, folder: Path, cores: list[int]) -> tuple[dict[str, float], ...]:
    """One rank with the adversary, one without, and two ranks.

    The single ranks run at once, so that they meet the same noise, and a busy neighbour as each of two ranks does.
    """
    with ThreadPoolExecutor() as pool:
        one = pool.submit(train, data, folder / "one", cores[:1])
        without = pool.submit(train, data, folder / "without", cores[1:], "objectives.adversarial.weight=0")
    return one.result(), without.result(), train(data, folder / "two", cores)


def loss_gigabytes(chunked: bool, tokens: int) -> float:
    """The peak of a forward and backward pass, beyond the weights and their gradient."""
    hidden, weight = (torch.randn(rows, LOSS_WIDTH, requires_grad=True) for rows in (tokens, LOSS_PIECES))
    targets, before = torch.randint(LOSS_PIECES, (tokens,)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    loss = chunked_cross_entropy(hidden, weight, targets)[0] if chunked else F.cross_entropy(hidden @ weight.T, targets)
    loss.backward()
    return ((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 - weight.nbytes) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    # The plain loss would not fit most machines. Its memory is proportional to the tokens, so it gets an eighth.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        chunked, plain = fresh.map(loss_gigabytes, (True, False), (LOSS_TOKENS, LOSS_TOKENS // 8))
    print(f"loss memory for {LOSS_TOKENS:,} tokens: {chunked:.2f} GB; the plain loss, for an eighth: {plain:.2f} GB")

    rounds = [one_round(arguments.data, arguments.scratch / str(at), CORES[:: (-1) ** at]) for at in range(ROUNDS)]
    one, without, two = ([each["tokens_per_second"] for each in runs] for runs in zip(*rounds, strict=True))
    print(f"waiting for data: {spread([each[0]['data_wait_share'] for each in rounds], '.2%')} of an update")
    print(f"time with the adversary over time without: {ratios(without, one)}")
    print(f"two ranks' rate over twice one rank's: {ratios(two, [2 * speed for speed in one])}")
    os.sched_setaffinity(0, CORES[:1])
    print(f"the loader alone: {spread(loader_speeds(arguments.data), ',.0f')} tokens/s")


if __name__ == "__main__":
    main()
