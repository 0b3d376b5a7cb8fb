"""Time and peak memory of `mlpt prepare` as text grows, beside the same steps under `datasets.map`.

    python tools/bench/prepare.py SCRATCH FILE... [--megabytes 100 1000] [--parallel]

Each FILE is named after its language. The text is their sentences joined in random twos, and a tenth of its lines are
repeats in capitals. With --parallel, the files translate each other. The peers run at the smallest size only.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import time
from itertools import batched
from pathlib import Path

import numpy as np
from measure import CORES

from mlpt.data.readers.lines import read_lines
from mlpt.data.reserved import key_hashes
from mlpt.text.normalize import normalize_all
from mlpt.text.vocabulary import Vocabulary

PEERS = ["tokenizers", "sentencepiece"]


def write_text(sources: list[Path], folder: Path, megabytes: int, parallel: bool) -> list[Path]:
    folder.mkdir(parents=True)
    texts = [list(read_lines(source)) for source in sources]
    line_bytes = [2 * sum(len(line.encode()) + 1 for line in lines) / len(lines) for lines in texts]
    paths = [folder / source.name.removesuffix(".gz") for source in sources]
    for lines, own_bytes, path in zip(texts, line_bytes, paths, strict=True):
        draw = random.Random(0)
        with path.open("w", encoding="utf-8") as file:
            for _ in range(round(megabytes * 1e3 / (sum(line_bytes) if parallel else own_bytes * len(paths)))):
                block = [f"{draw.choice(lines)} {draw.choice(lines)}\n" for _ in range(900)]
                file.writelines([*block, *map(str.upper, block[:100])])
    return paths


def save_for_tokenizers(vocabulary: Vocabulary, path: Path) -> None:
    """The same pieces, with no normaliser, and with a cut at each word, so that its cache of words is used."""
    from tokenizers import pre_tokenizers

    from mlpt.interop.to_tokenizers import as_tokenizer

    tokenizer = as_tokenizer(vocabulary, 512).backend_tokenizer
    tokenizer.normalizer, tokenizer.pre_tokenizer = None, pre_tokenizers.Metaspace()
    tokenizer.save(str(path))


def datasets_map(peer: str, folder: Path, paths: list[Path]) -> None:
    """Normalise and hash with mlpt's own functions, drop duplicates, and then encode what is left."""
    import datasets
    from tokenizers import Tokenizer

    def clean(texts: list[str]) -> dict:
        texts = [text for chunk in batched(texts, 32) for text in normalize_all([*chunk])]
        return {"text": texts, "hash": key_hashes(texts)}

    def encode(texts: list[str]) -> dict:
        if peer == "sentencepiece":
            return {"ids": encoder.encode(texts, return_type="numpy", num_threads=1)}
        return {"ids": [found.ids for found in encoder.encode_batch_fast(texts, add_special_tokens=False)]}

    is_bare = peer == "sentencepiece"
    encoder = Vocabulary.read(folder).processor if is_bare else Tokenizer.from_file(str(folder / "tokenizer.json"))
    datasets.disable_progress_bars()
    processes, cache = CORES if CORES > 1 else None, paths[0].parent / peer
    options = {"batched": True, "input_columns": "text", "num_proc": processes}
    text = datasets.load_dataset(
        "text", data_files=[*map(str, paths)], split="train", cache_dir=str(cache), num_proc=processes
    )
    text = text.map(clean, **options, new_fingerprint="cleaned")
    firsts = np.unique(text.data["hash"].to_numpy(), return_index=True)[1]
    text.select(np.sort(firsts)).map(encode, **options, remove_columns=["text", "hash"], new_fingerprint="encoded")


def measure(title: str, *arguments: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(
        f"{title:40} {wall:7.1f} s wall {cpu:7.1f} s CPU {usage.ru_maxrss / 1024:6.0f} MiB in one process", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--parallel", action="store_true")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="the tokenisers under datasets.map")
    parser.add_argument("--as-peer", choices=[*PEERS, "export"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    scratch, pieces = arguments.scratch, arguments.scratch / "vocabulary"
    if arguments.as_peer == "export":
        save_for_tokenizers(Vocabulary.read(pieces), pieces / "tokenizer.json")
    elif arguments.as_peer:
        datasets_map(arguments.as_peer, pieces, arguments.files)
    else:
        compare(arguments, scratch, pieces)


def compare(arguments: argparse.Namespace, scratch: Path, pieces: Path) -> None:
    prepare, role = ("-m", "mlpt", "prepare", "--out"), "--parallel" if arguments.parallel else "--mono"
    peers = [] if arguments.parallel else arguments.peers
    if not pieces.exists():
        measure("vocabulary", *prepare, pieces, "--vocab-size", 32000, "--mono", *arguments.files)
        measure("the same for tokenizers", __file__, scratch, *arguments.files, "--as-peer", "export")
    for megabytes in arguments.megabytes:
        folder = scratch / str(megabytes)
        paths = write_text(arguments.files, folder, megabytes, arguments.parallel)
        measure(
            f"mlpt prepare, {megabytes} MB", *prepare, folder / "data", "--vocab", pieces, "--fixed-vocab", role, *paths
        )
        for peer in peers if megabytes == min(arguments.megabytes) else ():
            measure(f"datasets.map with {peer}, {megabytes} MB", __file__, scratch, *paths, "--as-peer", peer)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
