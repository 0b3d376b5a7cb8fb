"""Trains Eole from checkpoint to checkpoint. At each, it stands still with its clock until the caller asks for more."""

import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
import yaml
from measure import ENVIRONMENT, run
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from mlpt.hardware import hardware_of

PRECISION = "bf16" if hardware_of(torch.device("cpu")).has_bf16 else "fp32"
PIECES, STEPS_BETWEEN_SCORES = 8000, 250


def _write_config(folder: Path, source: Path, target: Path) -> Path:
    """The tiny Transformer of the literature on Multi30k. Eole does not validate, which would only cost it time."""
    pieces, vocabulary, config = folder / "pieces.model", folder / "vocabulary.txt", folder / "config.yaml"
    SentencePieceTrainer.train(
        input=[source, target], model_prefix=folder / "pieces", vocab_size=PIECES, model_type="bpe", minloglevel=2
    )
    names = SentencePieceProcessor(model_file=str(pieces)).id_to_piece(list(range(3, PIECES)))
    vocabulary.write_text("".join(f"{name}\t1\n" for name in names), encoding="utf-8")
    optimizer = {"optim": "adamw", "adam_beta2": 0.98, "max_grad_norm": 1.0, "param_init_method": "xavier_uniform"}
    schedule = {"decay_method": "noam", "learning_rate": 1.5, "warmup_steps": 800, "train_steps": 8000}
    batches = {"batch_type": "tokens", "normalization": "tokens", "batch_size": 2048, "bucket_size": 29000}
    noise = {"label_smoothing": 0.1, "dropout": [0.1], "attention_dropout": [0.0]}
    machine = {"compute_dtype": PRECISION, "self_attn_backend": "pytorch", "num_workers": 0}
    output = {"model_path": f"{folder}/model", "save_checkpoint_steps": STEPS_BETWEEN_SCORES}
    values = {
        "seed": 1,
        "report_every": 1,
        "src_vocab": str(vocabulary),
        "share_vocab": True,
        "src_vocab_size": PIECES + 4,
        "vocab_size_multiple": 8,
        "transforms": ["sentencepiece"],
        "transforms_configs": {"sentencepiece": {f"{side}_subword_model": str(pieces) for side in ("src", "tgt")}},
        "data": {"corpus_1": {"path_src": str(source), "path_tgt": str(target)}},
        "training": optimizer | schedule | batches | noise | machine | output | {"log_attention_entropy": False},
        "model": {
            "architecture": "transformer",
            **{"layers": 4, "heads": 4, "hidden_size": 128, "transformer_ff": 256},
            **{"share_embeddings": True, "share_decoder_embeddings": True},
            "embeddings": {"word_vec_size": 128, "position_encoding_type": "SinusoidalInterleaved"},
        },
    }
    config.write_text(yaml.safe_dump(values), encoding="utf-8")
    return config


def checkpoints(eole: Path, folder: Path, train: list[Path]) -> Iterator[tuple[int, float]]:
    """The step of each, and the seconds so far."""
    folder.mkdir()
    start = time.perf_counter()
    command = [eole, "train", "--config", _write_config(folder, *train)]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as trainer:
        step, log = STEPS_BETWEEN_SCORES, []
        try:
            for line in trainer.stderr or ():
                log.append(line)
                if f"Step {step + 1}/" in " ".join(line.split()):  # so the checkpoint is complete
                    trainer.send_signal(signal.SIGSTOP)
                    seconds = time.perf_counter() - start
                    yield step, seconds
                    step, start = step + STEPS_BETWEEN_SCORES, time.perf_counter() - seconds
                    trainer.send_signal(signal.SIGCONT)
            if trainer.wait():
                sys.exit("".join(log[-30:]))
        finally:
            trainer.kill()


def translate(eole: Path, folder: Path, step: int, source: Path) -> Path:
    """The file with a checkpoint's greedy output."""
    model, output = folder / "model" / f"step_{step}", folder / f"output-{step}.txt"
    files = "--model_path", model, "--src", source, "--output", output
    run(eole, "predict", *files, "--self_attn_backend", "pytorch", "--beam_size", 1)
    return output
