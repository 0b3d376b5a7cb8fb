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
_ENVIRONMENT = os.environ | {"TOKENIZERS_PARALLELISM": "false"}  # each core has a process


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


def datasets_map(peer: str, folder: Path, paths: list[Path], parallel: bool) -> None:
    """Normalise and hash with mlpt's own functions, drop duplicates, and then encode what is left.

    Rows are left out by a mask, since `select` makes `map` gather them one by one. Tokens are handed over as Arrow.
    """
    import datasets
    import pyarrow as pa
    from tokenizers import Tokenizer

    def clean(*columns: list[str]) -> dict:
        texts = [[text for chunk in batched(own, 32) for text in normalize_all([*chunk])] for own in columns]
        return dict(zip(sides, texts, strict=True), hash=sum(map(key_hashes, texts)))

    def tokens(texts: list[str]) -> pa.Array:
        if peer == "sentencepiece":
            ids = encoder.encode(texts, return_type="numpy", num_threads=1)
            return pa.ListArray.from_arrays(np.cumsum([0, *map(len, ids)]), np.concatenate(ids).astype(np.uint16))
        found = encoder.encode_batch_fast(texts, add_special_tokens=False)
        return pa.array([each.ids for each in found], pa.list_(pa.uint16()))

    def encode(batch: pa.Table, rows: list[int]) -> pa.Table:
        kept = batch.filter(is_first[rows])
        return pa.table({side: tokens(kept[side].to_pylist()) for side in sides})

    def load(side: str, files: list[Path]) -> datasets.Dataset:
        where = {"data_files": [*map(str, files)], "cache_dir": str(paths[0].parent / peer)}
        return datasets.load_dataset("text", split="train", num_proc=processes, **where).rename_column("text", side)

    if peer == "sentencepiece":
        encoder = Vocabulary.read(folder).processor
    else:
        encoder = Tokenizer.from_file(str(folder / "tokenizer.json"))
        encoder.model._resize_cache(1_000_000)  # by default it remembers 10,000 words
    datasets.disable_progress_bars()
    sides = {path.name: [path] for path in paths} if parallel else {"mono": paths}
    processes = CORES if CORES > 1 else None
    options = {"batched": True, "batch_size": 4000, "num_proc": processes}
    text = datasets.concatenate_datasets([load(*side) for side in sides.items()], axis=1)
    text = text.map(clean, input_columns=[*sides], **options, new_fingerprint="cleaned")
    is_first = np.zeros(len(text), bool)
    is_first[np.unique(text.data["hash"].to_numpy(), return_index=True)[1]] = True
    text.with_format("arrow").map(encode, with_indices=True, **options, new_fingerprint="encoded")


def measure(title: str, *arguments: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=_ENVIRONMENT)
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
        datasets_map(arguments.as_peer, pieces, arguments.files, arguments.parallel)
    else:
        compare(arguments, scratch, pieces)


def compare(arguments: argparse.Namespace, scratch: Path, pieces: Path) -> None:
    prepare, role = ("-m", "mlpt", "prepare", "--out"), "--parallel" if arguments.parallel else "--mono"
    as_peer = *(["--parallel"] if arguments.parallel else []), "--as-peer"
    if not pieces.exists():
        measure("vocabulary", *prepare, pieces, "--vocab-size", 32000, "--mono", *arguments.files)
        measure("the same for tokenizers", __file__, scratch, *arguments.files, "--as-peer", "export")
    for megabytes in arguments.megabytes:
        folder = scratch / str(megabytes)
        paths = write_text(arguments.files, folder, megabytes, arguments.parallel)
        measure(
            f"mlpt prepare, {megabytes} MB", *prepare, folder / "data", "--vocab", pieces, "--fixed-vocab", role, *paths
        )
        for peer in arguments.peers if megabytes == min(arguments.megabytes) else ():
            measure(f"datasets.map with {peer}, {megabytes} MB", __file__, scratch, *paths, *as_peer, peer)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
