import signal

import pytest
import torch
import torch.nn.functional as F

from mlpt.cli.main import run
from mlpt.config import load_config
from mlpt.model.config import ModelConfig
from mlpt.model.sequences import Sequences
from mlpt.model.stored import Model, transformer_from
from mlpt.support.errors import UserError
from mlpt.training.adaptation import merged
from mlpt.training.linked_pieces import LinkedTransformer, links_of
from tests.data.lexicons.test_pieces import cipher
from tests.toy import random_sentences, toy_store
from tests.training.jobs import DIGITS_RUN, assert_same_state, launch, pretrain, state

LINKED = "train.linked_pieces=true", "objectives.word_by_word.weight=1", "train.steps=5", "model.dropout=0"


@pytest.mark.parametrize("seed", range(3))
def test_a_piece_is_linked_to_itself_then_its_translation_and_to_halves_that_spell_it(tmp_path, seed):
    table, (english, german) = cipher(seed)
    store = toy_store(tmp_path, table)
    ids, weights = links_of(store, store.vocabulary).values()
    assert ids[:, 0].tolist() == [*range(len(store.vocabulary))] and ids[english, 1].tolist() == german.tolist()
    pieces, split = store.vocabulary.pieces, weights[:, -1].nonzero()[:, 0].tolist()
    assert len(split) > 20 and all(pieces[at] == pieces[ids[at, -2]] + pieces[ids[at, -1]] for at in split)
    assert (weights.norm(dim=1) - 1).abs().max() < 0.01
    assert weights.bfloat16().double().equal(weights)


@pytest.mark.parametrize("tied", [True, False])
def test_the_saved_model_computes_the_same_and_each_row_learns_from_the_pieces_that_use_it(tmp_path, tied):
    store, cpu = toy_store(tmp_path, cipher(0)[0]), torch.device("cpu")
    config = ModelConfig(width=8, heads=2, ffn_width=8, encoder_layers=1, decoder_layers=1, dropout=0, tied_output=tied)
    linked = LinkedTransformer(config, size := len(store.vocabulary))
    linked.load_state_dict(links_of(store, store.vocabulary), strict=False)
    weights = {name: tensor.clone() for name, tensor in linked.state_dict().items()}
    plain = transformer_from(config, size, merged(weights, linked)).requires_grad_()
    source, target = (Sequences.of(random_sentences([5, 9], seed), cpu) for seed in (1, 2))
    losses = []
    for model in linked, plain:
        states = model.encode(source)
        decoded = model.cross_entropy(model.decode(target, source, states), target.ids_T.flip(0))[0]
        losses.append(decoded + model.cross_entropy(states, source.ids_T, masked=True)[0])
        losses[-1].backward()
    torch.testing.assert_close(*losses)
    mixing = (F.one_hot(linked.links_VL, size) * linked.link_weights_VL[..., None]).sum(1)
    torch.testing.assert_close(linked.embedding.grad, mixing.T @ plain.embedding.grad)


def test_it_is_refused_where_it_cannot_work(data, tmp_path, capfd):
    with pytest.raises(UserError, match="pieces=used"):
        load_config("tiny", [LINKED[0], "train.pieces=used"])
    assert run(["finetune", "--init", str(DIGITS_RUN), "--data", str(data), "--out", str(tmp_path), LINKED[0]]) == 2
    assert "for a new model" in capfd.readouterr().err


@pytest.mark.slow
def test_a_stopped_run_keeps_its_links_and_any_ranks_and_stage_train_alike(data, tmp_path):
    whole, stopped, sharded = (tmp_path / name for name in ("whole", "stopped", "sharded"))
    commands = [pretrain(data, out, *LINKED, has_file=False) for out in (whole, stopped)]
    launch(1, (commands[1][0], {2: "SIGTERM"}), *commands, expect=[128 + signal.SIGTERM, 0, 0])
    assert_same_state(*({key: each.double() for key, each in state(out).items()} for out in (stopped, whole)))
    launch(2, pretrain(data, sharded, *LINKED, stage=3))
    expected, actual = (Model.load(out).transformer.state_dict() for out in (whole, sharded))
    assert_same_state(actual, expected, 1e-3)
    assert not expected["embedding"].equal(state(whole)["weights", "model.embedding"])
