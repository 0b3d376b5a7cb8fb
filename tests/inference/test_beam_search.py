from itertools import product

import pytest
import torch

from mlpt.inference.beam_search import beam_search
from mlpt.model.sequences import Sequences
from tests.model.padded import Padded
from tests.toy import toy_transformer

# So few pieces that a random model ends its sentences at many different lengths.
VOCAB_SIZE, EOS, TAGS = 12, 2, (10, 11)
BANNED = (0, 1, *TAGS)
SOURCES = [[(7 * length + position**2) % 10 for position in range(length)] for length in (3, 14, 1, 8, 5, 9, 2, 21)]
SOURCE_TAGS, LIMITS = [*TAGS] * 4, [12, 3, 12, 7, 1, 12, 12, 9]


@pytest.fixture(params=range(3))
def model(request):
    model = toy_transformer(vocab_size=VOCAB_SIZE, seed=request.param).requires_grad_(False)
    for name, parameter in model.named_parameters():
        if name.endswith("source_attention.output.weight"):
            parameter *= 4  # so that each source gets another translation
    return model


def search(model, beam, rows=slice(None), limits=LIMITS, banned=BANNED):
    source = Sequences.of(SOURCES[rows])
    return beam_search(model, source, SOURCE_TAGS[rows], limits[rows], beam, EOS, torch.tensor(banned))


def forced_score(model, source, tag, ids):
    log_probs = Padded(model).translation_logits([source], [[tag, *ids]]).log_softmax(1)
    return float(log_probs[range(len(ids) + 1), [*ids, EOS]].mean())


def greedy(model, source, tag, limit):
    ids = []
    while len(ids) < limit:
        logits = Padded(model).translation_logits([source], [[tag, *ids]])[-1]
        logits[[*BANNED, *([] if ids else [EOS])]] = -torch.inf
        if logits.argmax() == EOS:
            break
        ids.append(int(logits.argmax()))
    return ids


def test_a_beam_of_one_is_greedy(model):
    expected = [greedy(model, *case) for case in zip(SOURCES, SOURCE_TAGS, LIMITS, strict=True)]
    assert [hypothesis.ids for hypothesis in search(model, 1)] == expected


@pytest.mark.parametrize("beam", [1, 2, 5])
def test_batched_equals_one_by_one(model, beam):
    alone = [search(model, beam, slice(row, row + 1))[0] for row in range(len(SOURCES))]
    assert [hypothesis.ids for hypothesis in search(model, beam)] == [hypothesis.ids for hypothesis in alone]


@pytest.mark.parametrize("beam", [1, 4])
def test_scores_equal_teacher_forced_ones_and_outputs_keep_the_rules(model, beam):
    for hypothesis, source, tag, limit in zip(search(model, beam), SOURCES, SOURCE_TAGS, LIMITS, strict=True):
        assert hypothesis.score == pytest.approx(forced_score(model, source, tag, hypothesis.ids), abs=1e-4)
        assert 1 <= len(hypothesis.ids) <= limit
        assert not {EOS, *BANNED} & set(hypothesis.ids)


def test_a_beam_that_holds_every_sequence_finds_the_best(model):
    allowed = 3, 4
    candidates = [list(ids) for length in (1, 2, 3) for ids in product(allowed, repeat=length)]
    banned = sorted(set(range(VOCAB_SIZE)) - {EOS, *allowed})
    found = search(model, 12, slice(3), [3] * 3, banned)
    for hypothesis, source, tag in zip(found, SOURCES, SOURCE_TAGS, strict=False):
        assert hypothesis.ids == max(candidates, key=lambda ids: forced_score(model, source, tag, ids))
