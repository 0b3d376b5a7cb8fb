"""Batched beam search. A sentence leaves the batch as soon as it is done."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mlpt.inference.decoding import CachedDecoder
from mlpt.model.sequences import Sequences
from mlpt.model.transformer import Transformer


@dataclass(frozen=True)
class Hypothesis:
    ids: list[int]  # without the tag and </s>
    score: float  # mean log-probability of its tokens, </s> included


@torch.inference_mode()
def beam_search(
    model: Transformer,
    source: Sequences,
    tags: Sequence[int],
    limits: Sequence[int],
    beam: int,
    eos: int,
    banned: Tensor,
) -> list[Hypothesis]:
    """The best hypothesis for each sentence, of at least one piece and at most its limit."""
    device, decoder = model.device, CachedDecoder(model, source)
    finished: list[list[Hypothesis]] = [[] for _ in tags]
    sentences = list(range(len(tags)))
    history_TL = torch.tensor(tags, device=device)[:, None]
    scores_BW = torch.zeros(len(tags), 1, device=device)
    while sentences:
        written, width = history_TL.shape[1] - 1, scores_BW.shape[1]
        log_probs_TV = decoder.step(history_TL[:, -1]).log_softmax(1).index_fill_(1, banned, -torch.inf)
        ending_BW = scores_BW + log_probs_TV[:, eos].view(-1, width) if written else scores_BW - torch.inf
        log_probs_TV[:, eos] = -torch.inf

        best_TW, ids_TW = log_probs_TV.max(1, keepdim=True) if beam == 1 else log_probs_TV.topk(beam)
        scores_BW, choices_BW = (scores_BW.view(-1, 1) + best_TW).view(len(sentences), -1).topk(beam)
        parents_BW = choices_BW // beam + torch.arange(len(sentences), device=device)[:, None] * width
        ids_BW = ids_TW.view(len(sentences), -1).gather(1, choices_BW)

        # An ending counts if it ranks within the beam among all ways to go on, or if the limit forces it.
        threshold_B1 = torch.cat([scores_BW, ending_BW], 1).topk(beam).values[:, -1:]
        at_limit = [written >= limits[sentence] for sentence in sentences]
        ends_BW = (ending_BW >= threshold_B1) & ending_BW.isfinite() | torch.tensor(at_limit, device=device)[:, None]
        ended = ends_BW.flatten().nonzero()[:, 0]
        ended_scores = (ending_BW.flatten()[ended] / (written + 1)).tolist()
        for row, ids, score in zip(ended.tolist(), history_TL[ended, 1:].tolist(), ended_scores, strict=True):
            finished[sentences[row // width]].append(Hypothesis(ids, score))

        leaders = (scores_BW[:, 0] / (written + 1)).tolist()
        going = [
            row
            for row, sentence in enumerate(sentences)
            if not at_limit[row] and not _is_settled(finished[sentence], leaders[row], beam)
        ]
        kept = None
        if len(going) < len(sentences):
            kept, sentences = torch.tensor(going, dtype=torch.long, device=device), [sentences[row] for row in going]
            scores_BW, parents_BW, ids_BW = scores_BW[kept], parents_BW[kept], ids_BW[kept]
        if beam > 1 or kept is not None:
            decoder.keep(parents_BW.flatten(), kept)
        history_TL = torch.cat([history_TL[parents_BW.flatten()], ids_BW.view(-1, 1)], 1)
    return [max(hypotheses, key=lambda hypothesis: hypothesis.score) for hypotheses in finished]


def _is_settled(finished: list[Hypothesis], leader: float, beam: int) -> bool:
    """A full beam has ended, and no live hypothesis is ahead: short, poor endings alone must not stop the search."""
    return len(finished) >= beam and max(hypothesis.score for hypothesis in finished) >= leader
