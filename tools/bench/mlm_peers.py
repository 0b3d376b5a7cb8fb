"""Trains a masked language model of `transformers` on what an mlpt run reads, and prints its figures as JSON.

    python tools/bench/mlm_peers.py RUN xlm-r|modernbert [--steps N] [--lr RATE] [--validate]

The peer has the run's shape, batch size, sentences and masks. Sentences are grouped by length, so that little is
padding, and reading them is not timed. Without --fp32, it runs bf16 under autocast where that is fast, as mlpt does.
"""

import argparse
import json
import random
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from mlpt.config import Config
from mlpt.data.batching.batch import Batch
from mlpt.data.batching.plan import share_out
from mlpt.data.batching.streams import MONO
from mlpt.data.store import Store
from mlpt.hardware import default_device, hardware_of
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.run.folder import RunDescription
from mlpt.training.validation import Validator

DEVICE = torch.device(default_device())
ALONE = World(0, 1, torch.device("cpu"), None)
IGNORED, PAD, UPDATES_SORTED_TOGETHER, TOKENS_SORTED_TOGETHER, WARM_UP_STEPS = -100, 1, 32, 2**21, 2
Sentence = tuple[Tensor, Tensor, int]  # ids, labels and language


def build(name: str, config: Config, vocab_size: int) -> nn.Module:
    shape = config.model
    shared = {"vocab_size": vocab_size, "hidden_size": shape.width, "num_hidden_layers": shape.encoder_layers}
    shared |= {"num_attention_heads": shape.heads, "pad_token_id": PAD, "bos_token_id": 0, "eos_token_id": 2}
    if name == "xlm-r":  # two matrices in place of a gated three
        dropout = {"hidden_dropout_prob": shape.dropout, "attention_probs_dropout_prob": 0}
        sizes = {"intermediate_size": shape.ffn_width * 3 // 2, "max_position_embeddings": shape.max_length + 2}
        return transformers.XLMRobertaForMaskedLM(transformers.XLMRobertaConfig(**shared, **dropout, **sizes))
    own = {"intermediate_size": shape.ffn_width, "sparse_prediction": True, "cls_token_id": 0, "sep_token_id": 2}
    return transformers.ModernBertForMaskedLM(transformers.ModernBertConfig(**shared, **own))


def sentences_of(batch: Batch) -> list[Sentence]:
    ((view, masked),) = batch.answers.items()
    labels = np.full_like(masked.sequences.ids, IGNORED)
    labels[masked.positions] = masked.targets
    ids, wanted = (
        torch.from_numpy(flat).split(list(masked.sequences.lengths)) for flat in (masked.sequences.ids, labels)
    )
    return list(zip(ids, wanted, batch.languages(view), strict=True))


def grouped(sentences: list[Sentence], tokens: int) -> list[list[Sentence]]:
    ordered, groups = sorted(sentences, key=lambda sentence: -len(sentence[0])), []
    while ordered:
        size = max(1, tokens // len(ordered[0][0]))
        groups, ordered = [*groups, ordered[:size]], ordered[size:]
    return groups


def padded(group: list[Sentence]) -> dict[str, Tensor]:
    ids, labels, _ = zip(*group, strict=True)
    tensors = {"input_ids": pad_sequence(ids, True, PAD), "labels": pad_sequence(labels, True, IGNORED)}
    tensors["attention_mask"] = (tensors["input_ids"] != PAD).long()
    return {name: tensor.to(DEVICE) for name, tensor in tensors.items()}


def micro_batches(curriculum: Curriculum, tokens: int) -> Iterator[list[Sentence]]:
    updates, dice = curriculum.updates(1, curriculum.planner.first_cursors(), ALONE), random.Random(0)
    together = min(UPDATES_SORTED_TOGETHER, -(-TOKENS_SORTED_TOGETHER // curriculum.config.train.batch_tokens))
    while some := list(islice(updates, together)):
        groups = grouped(
            [each for _, update, _ in some for batch in update.batches for each in sentences_of(batch)], tokens
        )
        yield from dice.sample(groups, len(groups))


@torch.no_grad()
def validation_loss(model: nn.Module, curriculum: Curriculum) -> float:
    """On mlpt's own sample and masks, and as there, the mean over languages."""
    plan = {MONO: Validator(curriculum, ALONE, lambda: None).plan[MONO]}
    batch = curriculum.reader(ALONE.device).read(
        plan, *share_out(plan, 0, 1, 10**9), curriculum.objectives["mlm"].needs()
    )
    sums, counts = np.zeros((2, len(curriculum.vocabulary.languages)))
    for group in grouped(sentences_of(batch), 2048):
        inputs = padded(group)
        logits, chosen = model.eval()(**inputs).logits, inputs["labels"] != IGNORED
        losses = F.cross_entropy(
            logits[chosen] if logits.ndim == 3 else logits, inputs["labels"][chosen], reduction="none"
        )
        languages = np.repeat([language for *_, language in group], chosen.sum(1).tolist())
        np.add.at(sums, languages, losses.cpu().numpy())
        np.add.at(counts, languages, 1)
    return float(np.mean(sums[counts > 0] / counts[counts > 0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("peer", choices=["xlm-r", "modernbert"])
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--lr", type=float, default=0.002)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--fp32", action="store_true")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--micro-batch-tokens", type=int, help="default: the run's")
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    described = RunDescription.read(arguments.run)
    train = described.config.train.model_copy(update={"steps": arguments.steps, "lr": arguments.lr})
    endless = described.config.model_copy(update={"train": train.model_copy(update={"steps": 10**9})})
    store = Store(Path(described.data))
    curriculum = Curriculum(endless, store, store.vocabulary)
    model = build(arguments.peer, endless, len(store.vocabulary)).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), betas=train.betas, weight_decay=train.weight_decay, fused=True)
    parts = -(-train.batch_tokens // (arguments.micro_batch_tokens or train.micro_batch_tokens))
    forward = torch.compile(model, dynamic=True) if arguments.compile else model
    in_bf16 = hardware_of(DEVICE).has_bf16 and not arguments.fp32
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would build a plan for each batch's shape
    batches, tokens, seconds = micro_batches(curriculum, train.batch_tokens // parts), [], []
    for step in range(1, train.steps + 1):
        update = [padded(group) for group in islice(batches, parts)]
        tokens.append(sum(int(inputs["attention_mask"].sum()) for inputs in update))
        start = time.perf_counter()
        for inputs in update:
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=in_bf16):
                (forward(**inputs).loss / parts).backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), train.clip_norm)
        optimizer.param_groups[0]["lr"] = train.lr_at(step)
        optimizer.step()
        optimizer.zero_grad()
        norm.item()  # waits for a GPU
        seconds.append(time.perf_counter() - start)
    figures = {
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "tokens_per_second": np.median(np.divide(tokens, seconds)[WARM_UP_STEPS:]),  # not the steps that compile
        "seconds": sum(seconds),
        "loss": validation_loss(model, curriculum) if arguments.validate else None,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
