"""Runs tiny training jobs in real processes, and reads what they store."""

import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file

from mlpt.training.run.checkpoints import CheckpointDescription, stored_checkpoints
from mlpt.training.run.folder import read_records

ROOT = Path(__file__).parents[2]
DIGITS_RUN = ROOT / "tests/formats/v1/run"  # has learned en-de and en-sw on NUMBERS
NUMBERS = {
    "en": ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"],
    "de": ["null", "eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht", "neun"],
    "sw": ["sifuri", "moja", "mbili", "tatu", "nne", "tano", "sita", "saba", "nane", "tisa"],
}
SMALL = [
    *("model.width=24", "model.heads=2", "model.ffn_width=35", "model.encoder_layers=2", "model.decoder_layers=1"),
    *("train.steps=3", "train.batch_tokens=300", "train.log_every=1", "valid.sentences=4", "valid.bleu_sentences=2"),
]


def write_numbers(folder, name, languages, count, seed):
    """Line-aligned files of digits spelled out."""
    dice = random.Random(seed)
    rows = [dice.choices(range(10), k=dice.randint(3, 8)) for _ in range(count)]
    paths = [folder / f"{name}.{language}" for language in languages]
    for language, path in zip(languages, paths, strict=True):
        path.write_text("".join(" ".join(NUMBERS[language][digit] for digit in row) + "\n" for row in rows))
    return paths


def zero_file(folder, stage=1, precision="fp32", zero=None, fp16=None):
    values = {"zero_optimization": {"stage": stage, "stage3_param_persistence_threshold": 0, **(zero or {})}}
    if precision != "fp32":
        values[precision] = {"enabled": True, **(fp16 or {})}
    with tempfile.NamedTemporaryFile("w", dir=folder, suffix=".json", delete=False) as file:
        json.dump(values, file)
    return file.name


def pretrain(data, out, *settings, faults=None, has_file=True, **options):
    """A command for `launch`. Without a file, one rank does without DeepSpeed."""
    words = [
        "pretrain",
        "--data",
        data,
        "--out",
        out,
        *(("--deepspeed_config", zero_file(out.parent, **options)) if has_file else ()),
        *SMALL,
        *settings,
    ]
    return list(map(str, words)), faults or {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@dataclass
class Ranks:
    processes: list
    logs: list

    def output(self, rank=0):
        self.logs[rank].seek(0)
        return self.logs[rank].read()

    def wait(self, seconds=400):
        try:
            for process in self.processes:
                process.wait(seconds)
        finally:
            self.kill()
        return self

    def kill(self):
        for process in self.processes:
            process.kill()
            process.wait()

    @property
    def statuses(self):
        """The exit status of each command, which all ranks must agree on."""
        found = [re.findall(r"^status (\d+)$", self.output(rank), re.M) for rank in range(len(self.processes))]
        assert all(own == found[0] for own in found), "\n".join(map(self.output, range(len(found))))
        return list(map(int, found[0]))


def start(ranks, *commands):
    shared = os.environ | {"WORLD_SIZE": str(ranks), "MASTER_PORT": str(free_port()), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, ROOT / "tests/training/worker.py", json.dumps(commands)]
    logs = [tempfile.TemporaryFile("a+") for _ in range(ranks)]  # noqa: SIM115
    environments = [shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(ranks)]
    pairs = zip(environments, logs, strict=True)
    return Ranks([subprocess.Popen(command, env=env, stdout=log, stderr=log) for env, log in pairs], logs)


def launch(ranks, *commands, expect=None):
    done = start(ranks, *commands).wait()
    assert done.statuses == (expect or [0] * len(commands)), done.output()
    return done


def state(run, index=-1):
    """Every tensor of a checkpoint, keyed by file and parameter."""
    folder = stored_checkpoints(run / "checkpoints")[index]
    files = sorted(folder.glob("*.safetensors"))
    return {(file.stem, name): tensor for file in files for name, tensor in load_file(file).items()}


def progress(run, index=-1):
    return CheckpointDescription.read(stored_checkpoints(run / "checkpoints")[index]).progress


def logged(run, key, log="metrics.jsonl"):
    return [record.get(key) for record in read_records(run / log)]


def assert_same_state(actual, expected, tolerance=0.0):
    """Each tensor's error, as a share of its norm."""
    assert actual.keys() == expected.keys()
    for key, tensor in expected.items():
        assert torch.dist(actual[key], tensor) <= tolerance * tensor.norm(), key
