"""Time and peak memory of `mlpt prepare` as text grows, beside bare SentencePiece and `datasets.map`.

    python tools/bench/prepare.py SCRATCH FILE... [--megabytes 100 1000]

Each FILE is named after its language. The text is their sentences in random pairs, so that few lines repeat.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

from mlpt.data.readers.lines import read_lines

CORES = len(os.sched_getaffinity(0))


def write_text(sources: list[Path], folder: Path, megabytes: int) -> list[Path]:
    folder.mkdir(parents=True)
    draw = random.Random(0)
    paths = [folder / source.name.removesuffix(".gz") for source in sources]
    for source, path in zip(sources, paths, strict=True):
        sentences = [line.encode() for line in read_lines(source)]
        with path.open("wb") as file:
            while file.tell() < megabytes * 1e6 / len(sources):
                file.writelines(b"%s %s\n" % tuple(draw.choices(sentences, k=2)) for _ in range(1000))
    return paths


def bare_sentencepiece(model: Path, paths: list[Path]) -> None:
    """Read and encode, and store nothing."""
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(model_file=str(model))
    for path in paths:
        with path.open(encoding="utf-8") as lines:
            while batch := [line.rstrip("\n") for line in islice(lines, 1000)]:
                processor.encode(batch, num_threads=CORES)


def datasets_map(model: Path, paths: list[Path]) -> None:
    """As the `run_mlm.py --line_by_line` example of transformers does, with the same pieces."""
    import datasets
    from sentencepiece import SentencePieceProcessor
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    processor = SentencePieceProcessor(model_file=str(model))
    pieces = [(processor.id_to_piece(i), processor.get_score(i)) for i in range(len(processor))]
    backend = Tokenizer(models.Unigram(pieces, processor.unk_id(), byte_fallback=True))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    datasets.disable_progress_bars()
    cache = str(paths[0].parent / "cache")
    text = datasets.load_dataset("text", data_files=list(map(str, paths)), split="train", cache_dir=cache)
    text.map(
        lambda batch: tokenizer(batch["text"], truncation=True, max_length=512, return_special_tokens_mask=True),
        batched=True,
        remove_columns=["text"],
        num_proc=CORES if CORES > 1 else None,
    )


PEERS = {"sentencepiece": bare_sentencepiece, "datasets.map": datasets_map}


def measure(title: str, *arguments: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(
        f"{title:32} {wall:7.1f} s wall {cpu:7.1f} s CPU {usage.ru_maxrss / 1024:6.0f} MiB in one process", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--peer", choices=PEERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    scratch = arguments.scratch
    model = scratch / "vocabulary" / "sentencepiece.model"
    if arguments.peer:
        PEERS[arguments.peer](model, arguments.files)
        return
    prepare = ("-m", "mlpt", "prepare", "--out")
    measure("vocabulary", *prepare, model.parent, "--vocab-size", 32000, "--mono", *arguments.files)
    for megabytes in arguments.megabytes:
        folder = scratch / str(megabytes)
        paths = write_text(arguments.files, folder, megabytes)
        measure(f"mlpt prepare, {megabytes} MB", *prepare, folder / "data", "--vocab", model.parent, "--mono", *paths)
        for peer in PEERS if megabytes == min(arguments.megabytes) else ():
            measure(f"{peer}, {megabytes} MB", __file__, scratch, *paths, "--peer", peer)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
