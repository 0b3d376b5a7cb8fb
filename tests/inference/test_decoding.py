import pytest
import torch

from mlpt.inference.decoding import CachedDecoder
from mlpt.model.sequences import Sequences
from tests.model.padded import Padded
from tests.toy import BLOCKS, random_sentences, toy_transformer


@pytest.mark.parametrize("block", BLOCKS)
@torch.no_grad()
def test_cached_equals_uncached_while_hypotheses_fork_swap_and_end(block):
    model, sources = toy_transformer(block), random_sentences([3, 20, 9])
    decoder, reference = CachedDecoder(model, Sequences.of(sources)), Padded(model)
    hypotheses = [(sentence, []) for sentence in range(3)]
    moves = [None, ([0, 0, 1, 1, 2, 2], None), ([1, 0, 3, 3, 5, 4], None), None, ([1, 1, 5, 4], [0, 2]), ([3, 2], [1])]
    for step, move in enumerate([*moves, None]):
        (ids,) = random_sentences([len(hypotheses)], seed=step)
        hypotheses = [(sentence, [*prefix, new]) for (sentence, prefix), new in zip(hypotheses, ids, strict=True)]
        expected = [reference.translation_logits([sources[sentence]], [prefix])[-1] for sentence, prefix in hypotheses]
        torch.testing.assert_close(decoder.step(torch.tensor(ids)), torch.stack(expected), atol=1e-4, rtol=1e-4)
        if move:
            parents, sentences = move
            decoder.keep(torch.tensor(parents), sentences and torch.tensor(sentences))
            hypotheses = [hypotheses[parent] for parent in parents]
