import copy
from itertools import product

import pytest
import torch

from mlpt.model.layers import Attention
from mlpt.model.stored import Model
from mlpt.pruning import excerpt
from mlpt.pruning.cuts import cut, reshaped
from mlpt.pruning.excerpt import Table, read_excerpt, streams_of, write_store
from mlpt.pruning.importance import Importance
from mlpt.pruning.probes import draw_probes
from mlpt.pruning.shapes import parameter_count, parameter_goal, prune
from tests.text.helpers import GREEK, LATIN, learned, made_up
from tests.toy import toy_transformer

_PAIRS = Table(
    "train", ["en", "el"], [(0, 1)], list(map(list, zip(made_up(LATIN, 60), made_up(GREEK, 60), strict=True)))
)


def _model(block="default", translates=True, **changes):
    vocabulary = learned("bpe", with_greek=True)
    transformer = toy_transformer(block, len(vocabulary), **{"decoder_layers": 2 * translates} | changes)
    return Model(transformer.eval().requires_grad_(False), vocabulary, ("el",) * translates)


def _probes(model, *tables):
    return draw_probes(model, streams_of(list(tables or [_PAIRS]), "train", pairs=bool(model.target_languages)))


@pytest.mark.parametrize(("block", "translates"), [("default", True), ("pruned", True), ("bert", False)])
def test_the_parts_that_do_nothing_are_the_ones_removed(block, translates):
    model = _model(block, translates, encoder_layers=3)
    transformer, heads = model.transformer, model.transformer.config.heads
    for number, (name, module) in enumerate(transformer.sublayers().items()):
        parts = module.output.weight.unflatten(1, (heads if isinstance(module, Attention) else 6, -1))
        parts[:, number % parts.shape[1]] = 0
        if name.startswith("encoder.layers.1.") and block != "bert":  # whose norms act even then
            parts.zero_()
    shape = reshaped(transformer.config, heads=heads - 1, ffn_width=40, encoder_layers=3 if block == "bert" else 2)
    probe, other = _probes(model)[:2]
    smaller = cut(transformer, shape, Importance(transformer, [probe]))
    assert sum(weight.numel() for weight in smaller.parameters()) == parameter_count(shape, len(model.vocabulary))
    torch.testing.assert_close(other.damage(smaller), other.damage(transformer))


def _same_states(one, other, model):
    """Whatever the probes were."""
    probe = _probes(model)[-1]
    torch.testing.assert_close(probe.damage(one), probe.damage(other))


def test_layers_that_share_a_relative_bias_lose_the_same_head():
    model = _model("t5")
    transformer, idle = model.transformer, {"encoder": 1, "decoder": 2}
    for name, module in transformer.sublayers().items():
        if isinstance(module, Attention):
            heads = module.output.weight.unflatten(1, (4, -1))
            heads[:, 0 if module.reads_source else idle[name.partition(".")[0]]] = 0
            heads[:, 3] *= ".layers.0." in name  # as idle, but in one layer only
    smaller = cut(transformer, reshaped(transformer.config, heads=3), Importance(transformer, _probes(model)[:1]))
    _same_states(smaller, transformer, model)


def test_layers_keep_their_windows_and_the_first_stays():
    model = _model("modernbert", translates=False, encoder_layers=5, local_layers=(1, 2, 4))
    transformer = model.transformer
    for name, module in transformer.sublayers().items():
        module.output.weight *= name.split(".")[2] in "234"
    importance = Importance(transformer, _probes(model)[:1])
    importance.scores["encoder"][1] = 1e-9  # so that the first is the least important
    smaller = cut(transformer, reshaped(transformer.config, encoder_layers=4), importance)
    assert smaller.config.local_layers == (1, 3)
    _same_states(smaller, transformer, model)


def test_the_layers_without_rotations_stay_first():
    transformer = (model := _model("hybrid")).transformer
    importance = Importance(transformer, _probes(model)[:1])
    importance.scores["encoder"][0] = importance.scores["decoder"][0] = 0
    smaller = cut(transformer, reshaped(transformer.config, encoder_layers=1, decoder_layers=1), importance)
    for stack in ("encoder", "decoder"):
        name = f"{stack}.layers.0.ffn.up.weight"
        assert torch.equal(smaller.get_parameter(name), transformer.get_parameter(name))


@pytest.mark.parametrize("block", ["nllb", "mbart", "marian", "t5", "modernbert"])
def test_each_public_family_is_pruned_to_a_model_that_can_be_stored(block, tmp_path):
    model = _model(block, translates=block != "modernbert")
    whole, parts = model.transformer, ["heads", "units", "layers"]
    smaller = prune(whole, _probes(model)[:1], goal := parameter_goal(whole, whole, 0.15, parts), parts)
    Model(smaller, model.vocabulary).save(tmp_path / "model")
    assert sum(weight.numel() for weight in Model.load(tmp_path / "model").transformer.parameters()) <= goal


def test_kept_units_take_over_the_work_of_their_twins():
    model = _model(translates=False, encoder_layers=1, ffn_width=16)
    ffn, kept = model.transformer.encoder.layers[0].ffn, slice(8)
    ffn.up.weight[8:], ffn.gate.weight[8:] = ffn.up.weight[kept], ffn.gate.weight[kept]
    ffn.output.weight[:, kept] *= 3 / ffn.output.weight[:, kept].norm(dim=0)
    ffn.output.weight[:, 8:] *= 0.5 / ffn.output.weight[:, 8:].norm(dim=0)
    probe, other = _probes(model)[:2]
    importance, zeroed = Importance(model.transformer, [probe]), copy.deepcopy(model.transformer)
    importance.scores["encoder.layers.0.ffn"][8:] = 0
    zeroed.encoder.layers[0].ffn.output.weight[:, 8:] = 0
    refitted = cut(model.transformer, reshaped(zeroed.config, ffn_width=8), importance)
    assert other.damage(refitted) < other.damage(zeroed) / 50


def test_a_language_with_little_text_counts_as_much():
    model = _model(translates=False)
    much, little = (
        Table("train", [language], [], [[text] for text in made_up(letters, count)])
        for language, letters, count in [("en", LATIN, 2000), ("el", GREEK, 3)]
    )
    both, *alone = (
        Importance(model.transformer, _probes(model, *tables)).scores["encoder.layers.0.ffn"]
        for tables in [(much, little), (much,), (little,)]
    )
    assert torch.dist(both, (alone[0] + alone[1]) / 2) < torch.dist(*alone) / 5


@pytest.mark.parametrize(
    ("parts", "amount"), [(["heads", "units", "layers"], 0.3), (["heads"], 0.1), (["layers"], 0.1)]
)
def test_the_amount_is_reached_with_the_parts_allowed(parts, amount):
    model = _model()
    whole, before = model.transformer, copy.deepcopy(model.transformer.state_dict())
    smaller = prune(whole, _probes(model)[:1], parameter_goal(whole, whole, amount, parts), parts)
    counts = [sum(weight.numel() for weight in each.parameters()) for each in (smaller, whole)]
    assert amount <= 1 - counts[0] / counts[1] < amount + (0.06 if "units" in parts else 0.12)
    assert "units" in parts or smaller.config.ffn_width == 48
    assert "heads" in parts or smaller.config.heads == 4
    assert "layers" in parts or smaller.config.encoder_layers == smaller.config.decoder_layers == 2
    torch.testing.assert_close(whole.state_dict(), before, rtol=0, atol=0)


def test_an_excerpt_keeps_the_wanted_columns_and_is_bounded_by_language(tmp_path, monkeypatch):
    rows = [[f"a{row}", "" if row % 2 else f"b{row}", f"c{row}"] for row in range(40)]
    every = [pair for pair in product(range(3), repeat=2) if pair[0] != pair[1]]
    tables = [Table("train", ["en", "de", "el"], every, rows), Table("train", ["fr"], [], [["d"]] * 4000)]
    store = write_store(tables, learned("bpe"), tmp_path)
    (found,) = read_excerpt(store, ["de", "el"], ["de"])
    assert found == Table("train", ["de", "el"], [(1, 0)], [row[1:] for row in rows])
    monkeypatch.setattr(excerpt, "_MOST_TOKENS", 2000)
    small, large = read_excerpt(store, ["en", "fr"], [])
    assert (len(small.rows), len(large.rows)) == (40, 1000 // len(learned("bpe").encode(["d"])[0]))
