"""The main job in short: the shipped scripts pretrain on 120 real languages, then fine-tune on Swahili."""

import gzip
from itertools import islice
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mlpt.training.run.folder import METRICS, VALIDATION, read_records

SMALL = "model.width=64 model.ffn_width=128 model.encoder_layers=1 model.decoder_layers=1"
QUICK = "valid.sentences=20 valid.bleu_sentences=4 train.log_every=5"


def heads(paths: list[Path], lines: int, folder: Path) -> list[Path]:
    """The start of each compressed file, under the same name."""
    for path in paths:
        with gzip.open(path) as whole:
            (folder / path.stem).write_bytes(b"".join(islice(whole, lines)))
    return [folder / path.stem for path in paths]


def test_pretrain_on_120_languages_then_finetune(cluster, corpora, tmp_path):
    news = heads(sorted(corpora.glob("ntrex128/newstest*")), 300, tmp_path)
    captions = heads([corpora / f"multi30k/val.{code}.gz" for code in ("en", "de")], 1000, tmp_path)
    settings = f"--recipe tiny --vocab-size 4000 train.steps=60 sampling.mono_share=0.7 {SMALL} {QUICK}".split()
    settings += "--as", "h100", "--deepspeed_config", "zero2_bf16"
    job = cluster.submit("pretrain_100lang.sh", "--mono", *news, "--parallel", *captions, *settings, cwd=tmp_path)
    assert job.wait() == "COMPLETED", job.log
    assert job.field("Restarts") == "0", job.log
    assert "2 x cpu, ZeRO-2, bf16" in job.log

    run = tmp_path / "runs/100lang"
    last_update = read_records(run / METRICS)[-1]
    assert all(last_update[f"loss/{name}"] > 0 for name in ("mlm", "translation", "adversarial", "contrastive"))
    before, *_, after = read_records(run / VALIDATION)
    losses = [key for key in before if key.startswith(("loss/mlm/", "loss/translation/"))]
    assert sum(key.startswith("loss/mlm/") for key in losses) >= 120
    assert {key: (before[key], after[key]) for key in losses if not after[key] < before[key]} == {}

    pairs = heads([corpora / f"mafand/en-swa/train.{code}.gz" for code in ("en", "swa")], 600, tmp_path)
    settings = f"--as v100 --one-way train.steps=20 train.batch_tokens=2048 {QUICK}".split()
    job = cluster.submit("finetune.sh", "--parallel", *pairs, *settings, cwd=tmp_path)
    assert job.wait() == "COMPLETED", job.log
    assert "2 x cpu, ZeRO-1, fp16" in job.log
    before, *_, after = read_records(tmp_path / "runs/finetune" / VALIDATION)
    assert after["loss/translation"] < before["loss/translation"] - 0.5
    assert "bleu/en-sw" in after
    for name in ("100lang", "finetune"):
        assert len(EventAccumulator(str(tmp_path / "runs" / name / "tensorboard")).Reload().Scalars("loss")) >= 4
