"""The loss of masked language modelling by language, with the masking of training."""

import math
from itertools import chain
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F

from mlpt.data.batching.masking import mask
from mlpt.data.batching.shuffle import mix
from mlpt.evaluation.findings import Findings
from mlpt.evaluation.floors import Standing, exactly, ratio_of
from mlpt.evaluation.overlap import Part, picked, unseen_lines
from mlpt.evaluation.results import MaskedLoss
from mlpt.evaluation.subject import Subject
from mlpt.evaluation.text_sets import TextSet
from mlpt.inference.encoder import Encoder
from mlpt.support.console import say
from mlpt.text.tokenizer import Tokenizer

_RATE = 0.15


def measure_masked_loss(subject: Subject, sample: TextSet, findings: Findings) -> None:
    """A sentence's masks follow from its place, so models with one vocabulary are asked the same questions."""
    if subject.encoder and not subject.encoder.fills_masks:
        return findings.note(f"{subject.name} has no head for masked words, and so no MLM loss.")
    for language in subject.readable(sample.texts, findings):
        encoder, part = subject.reading(language), Part("mlm", sample.name, {language: sample.texts[language]})
        texts = picked(part.texts[language], unseen_lines(subject, part, findings))
        parts = [own for ids in encoder.tokenize(texts) for own in encoder.split(ids)]
        if not texts or not findings.wants(key := (part.key, tuple(map(len, parts)))):  # only then are masks alike
            continue
        say(f"{subject.name}: predicting masked pieces of {sample.name}, {language}")
        counts, losses, right, guessed = _sums_by_part(encoder, parts)
        if not counts.any() or not np.isfinite(losses).all():
            findings.note(f"{subject.name} has no MLM loss in '{language}': too little text, or it is not finite.")
            continue
        accuracy, floor, loss = (
            ratio_of(np.column_stack([sums, counts]), scale).estimate()
            for sums, scale in ((right, 100), (guessed, 100), (losses, 1))
        )
        floors = {"accuracy": floor, "loss": exactly(math.log(len(encoder.text_ids)), loss)}
        guess = "filling every gap with the most frequent piece"
        standing = Standing(len(texts), {"accuracy": accuracy, "loss": loss}, floors, guess, ("accuracy",))
        row = MaskedLoss(
            model=subject.name,
            set=sample.name,
            language=language,
            loss=loss.value,
            accuracy=accuracy.value,
            masked_pieces=int(counts.sum()),
            pieces_per_sentence=sum(map(len, parts)) / len(texts),
            **findings.scored(key, subject.name, standing),
        )
        findings.results.mlm.append(row)
    return None


def _sums_by_part(encoder: Encoder, parts: list[list[int]]) -> np.ndarray:
    """[4, parts]: the masked pieces, their loss, and how many of them the model and the floor get right."""
    sums, commonest = np.zeros((4, len(parts))), np.bincount([*chain.from_iterable(parts)], minlength=1).argmax()
    for chosen, batch in encoder.batches(parts):
        # Masking asks a tokeniser only for its mask, text ids and frame, which an encoder has too.
        masked = mask(batch, mix(np.array(chosen), 0), _RATE, cast(Tokenizer, encoder))
        logits_TV, targets = encoder.logits(masked.sequences, masked.positions), masked.targets
        losses_T = F.cross_entropy(logits_TV, torch.from_numpy(targets).to(logits_TV.device), reduction="none")
        shown = masked.sequences.ids[masked.positions]  # a tenth of them is left as it was, which the floor copies
        answers = logits_TV.argmax(1).cpu().numpy(), np.where(shown == encoder.mask, commonest, shown)
        owners = np.repeat(chosen, batch.lengths)[masked.positions]
        for row, values in zip(sums, (1, losses_T.cpu().numpy(), *(own == targets for own in answers)), strict=True):
            np.add.at(row, owners, values)
    return sums
