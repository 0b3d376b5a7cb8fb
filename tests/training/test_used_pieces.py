import copy

import numpy as np
import pytest
import torch

from mlpt.config import load_config
from mlpt.data.batching.batch import SOURCE, Needs
from mlpt.model.config import ModelConfig
from mlpt.model.transformer import PIECE_TENSORS, Transformer
from mlpt.training import used_pieces
from mlpt.training.adaptation import built_around, merged
from mlpt.training.curriculum import Curriculum
from mlpt.training.planning.estimate import estimate
from mlpt.training.used_pieces import ROWS, UsedPiecesTransformer, used_ids
from tests.data.batching.test_batch import batches
from tests.toy import Table, random_table, toy_store

VOCAB_SIZE, USED = 600, 40


def models(seed, **options):
    """A plain one, its copy that trains some rows, their ids, and states with targets."""
    torch.manual_seed(seed)
    config = ModelConfig(width=8, heads=2, ffn_width=8, encoder_layers=1, decoder_layers=1, **options)
    plain = Transformer(config, VOCAB_SIZE)
    for parameter in plain.parameters():
        parameter.data.normal_(std=0.3)
    limited = built_around(UsedPiecesTransformer, config, VOCAB_SIZE, copy.deepcopy(plain.state_dict()))
    limited.train_only(ids := np.sort(np.random.default_rng(seed).choice(VOCAB_SIZE, USED, replace=False)))
    return plain, limited, ids, torch.randn(30, 8), torch.from_numpy(ids)[torch.randint(USED, (30,))]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("use", ["tied", "untied", "masked", "taught"])
def test_with_every_piece_sampled_it_is_the_plain_loss_and_gradient(use, seed):
    shape = {"untied": {"tied_output": False, "output_bias": True}, "masked": {"mlm_transform": True}}.get(use, {})
    plain, limited, ids, hidden, targets = models(seed, **shape)
    teacher = (torch.randn(30, 4), torch.randn(VOCAB_SIZE, 4), torch.randn(VOCAB_SIZE)) if use == "taught" else None
    read, losses = torch.randint(VOCAB_SIZE, (30,)), []
    for model in (plain, limited):
        states = hidden + model.embed(read)
        losses.append(model.cross_entropy(states, targets, use == "masked", smoothing=0.1, teacher=teacher)[0])
        losses[-1].backward()
    torch.testing.assert_close(*losses)
    for name in {*PIECE_TENSORS} & plain.state_dict().keys():
        torch.testing.assert_close(getattr(limited, name + ROWS).grad, getattr(plain, name).grad[ids])
        assert getattr(limited, name).grad is None


@pytest.mark.parametrize("seed", range(3))
def test_over_a_round_of_samples_the_normaliser_is_the_exact_one(monkeypatch, seed):
    monkeypatch.setattr(used_pieces, "_SAMPLED_PIECES", 100)
    plain, limited, _, hidden, targets = models(seed)
    inverse_chances = []
    for limited.turn in range(VOCAB_SIZE - USED):
        inverse_chances.append(limited.cross_entropy(hidden, targets)[1].exp())
    exact = plain.cross_entropy(hidden, targets)[1].exp()
    assert not torch.allclose(inverse_chances[0], exact, rtol=1e-2)
    torch.testing.assert_close(torch.stack(inverse_chances).mean(0), exact, rtol=1e-5, atol=0)


def test_only_the_tags_of_the_training_text_are_used(tmp_path):
    store = toy_store(tmp_path, random_table("en de", 5))
    vocabulary = store.vocabulary.with_languages(["yo"])
    used = set(used_ids(store, vocabulary).tolist())
    assert {vocabulary.eos, vocabulary.tag("de"), *store.tokens(0).tolist()} <= used
    assert vocabulary.tag("yo") not in used


def test_merging_gives_a_plain_model_with_the_trained_rows():
    plain, limited, ids, *_ = models(0, tied_output=False, output_bias=True)
    wanted = plain.state_dict()
    for name in {*PIECE_TENSORS} & wanted.keys():
        getattr(limited, name + ROWS).data += 1
        wanted[name][ids] += 1
    torch.testing.assert_close(merged(limited.state_dict(), limited), dict(wanted), rtol=0, atol=0)


def test_the_numbers_that_teach_copying_are_made_of_used_pieces(tmp_path):
    store = toy_store(tmp_path, Table(["en", "de"], [[[300, 301], [302]]] * 5))
    (batch,) = batches(store, Needs.of(SOURCE, decoded=True), 1, "sampling.copy_share=1")
    targets = set(batch.forced[SOURCE].targets.tolist())
    assert targets <= set(used_ids(store, store.vocabulary, copies_numbers=True).tolist())
    assert targets - set(used_ids(store, store.vocabulary).tolist())
    plain, copying = (
        estimate(Curriculum(load_config("tiny-mt", ["train.pieces=used", share]), store, store.vocabulary))
        for share in ("sampling.copy_share=0", "sampling.copy_share=1")
    )
    assert plain.checkpoint_bytes < copying.checkpoint_bytes
