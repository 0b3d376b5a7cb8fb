"""What `--dry-run` and `mlpt doctor --as` print: the size of a job, its rehearsal, and what to ask Slurm for."""

import json
from dataclasses import asdict
from math import ceil

from mlpt.support.console import print_table, say
from mlpt.training.planning.corpus_size import PAGE_BYTES, PAIR_BYTES, UNBOUNDED_EXAMPLES, CorpusSize
from mlpt.training.planning.estimate import SHARE_OF_PEAK
from mlpt.training.setup.passes import print_passes
from mlpt.workflows.planning import Forecast

_GPUS_PER_NODE, _MOST_HOURS = 8, 24
_UNSEEN = (
    "The rehearsal runs uncompiled, and compilation fuses many operations and saves memory. It does not see how long "
    "the network takes."
)


def print_dry_run(plan: Forecast) -> None:
    for note in plan.notes:
        say(note)
    languages = zip(plan.curriculum.vocabulary.languages, plan.cost.sizes, plan.cost.drawn, strict=True)
    rows = [
        (code, int(size), f"{drawn / plan.cost.drawn.sum():.2%}", f"{drawn / size:,.2f}")
        for code, size, drawn in languages
        if size
    ]
    print_table(["language", "tokens in the data", "share", "repeats"], rows)
    print()
    print_passes(plan.curriculum, briefly=False)
    print()
    print_plan(plan)


def print_plan(plan: Forecast, as_json: bool = False) -> None:
    card, gpus, gpu_hours, run_bytes = plan.card, plan.gpus, plan.gpu_hours, plan.run_bytes
    found, cost, curriculum, corpus = plan.rehearsal, plan.cost, plan.curriculum, plan.corpus
    if as_json:
        cards = {"card": card.name, "gpus": gpus, "memory_bytes": card.memory_bytes}
        sizes = {"parameters": cost.parameters, "vocab_size": len(curriculum.vocabulary), "tokens": round(cost.tokens)}
        needs = {"gpu_hours": gpu_hours, "run_bytes": run_bytes, "data_bytes": corpus and corpus.text_bytes}
        print(json.dumps(cards | asdict(found) | sizes | needs))
        return
    print(f"parameters: {cost.parameters:,}\npieces: {len(curriculum.vocabulary):,}\ntokens: {cost.tokens:,.0f}")
    for stage in curriculum.stages:
        print(f"steps {stage[0]:,} to {stage[-1]:,}: {', '.join(curriculum.weights(stage.start))}")
    print(
        f"\nOne rank of {gpus} x {card.name}, in its largest update: ZeRO-{found.zero_stage}, {found.precision}\n"
        f"micro-batches: {found.micro_batches}, of at most {found.micro_batch_tokens:,} tokens\n"
        f"launches: {found.launches:,}\nwaits for the device: {found.host_syncs}\n"
        f"peak memory: {found.peak_bytes / 1e9:.1f} GB of {card.memory_bytes / 1e9:.1f} GB, so the job "
        + ("fits." if found.fits else "does not fit. Use more GPUs, or train.activation_checkpointing=true.")
    )
    is_timed = plan.curriculum.config.train.minutes
    basis = "as train.minutes gives" if is_timed else f"at {SHARE_OF_PEAK:.0%} of the card's peak, without the network"
    print(f"{_UNSEEN}\n\nGPU hours: {gpu_hours:,.2f}, {basis}")
    print(f"disk for the run: {run_bytes / 1e9:,.1f} GB")
    if corpus:
        _print_corpus(corpus)
    print(_slurm_advice(gpus, gpu_hours / gpus))


def _print_corpus(corpus: CorpusSize) -> None:
    size = corpus.text_bytes / 1e9
    print(f"disk for {corpus.languages} languages: about {size:,.1f} GB, and {3 * size:,.1f} GB to prepare them")
    print("  The hours are for the recipe's full length. On little text a run ends sooner, which --dry-run shows.")
    if corpus.assumed:
        print(
            f"  For {corpus.assumed} data sets, that assumes {PAGE_BYTES:,} bytes a page, {PAIR_BYTES} a pair, and "
            f"{UNBOUNDED_EXAMPLES:,} examples where there is no max_examples."
        )


def _slurm_advice(gpus: int, hours: float) -> str:
    per_node = max(count for count in range(1, _GPUS_PER_NODE + 1) if gpus % count == 0)
    asked = ceil(1.5 * hours + 0.25)  # for the start, validation and the network
    options = f"--nodes={gpus // per_node} --ntasks-per-node={per_node} --time={min(asked, _MOST_HOURS)}:00:00"
    requeued = " The job requeues itself at the time limit." * (asked > _MOST_HOURS)
    length = f"It trains for about {hours:,.1f} hours, on nodes of up to {_GPUS_PER_NODE} GPUs."
    return f"ask Slurm for: sbatch {options}\n  {length}{requeued}"
