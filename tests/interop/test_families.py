"""A family's one mapping holds in both directions, beside the classes of transformers."""

from dataclasses import replace

import pytest
import torch
import transformers

from mlpt.interop.exporting import export
from mlpt.interop.families import FAMILIES
from mlpt.interop.families.bert import BERT
from mlpt.interop.families.eurobert import EUROBERT
from mlpt.interop.loading import load_model
from mlpt.model.sequences import Sequences
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from tests.interop.hub_models import save_hub_model
from tests.toy import toy_transformer, toy_vocabulary

IDS = [3, 12, 17, 9, 15, 4]
# All that its file would hold. It is a BERT with the norms first, and so with one at the end.
MEGATRON = replace(
    BERT,
    title="Megatron-BERT",
    architecture="MegatronBertModel",
    block={**BERT.block, "norm_first": True, "embedding_norm": False},
    tensors={
        **BERT.tensors,
        "encoder.layers.{}.self_attention_norm": "encoder.layer.{}.attention.ln",
        "encoder.layers.{}.ffn_norm": "encoder.layer.{}.ln",
        "encoder.final_norm": "encoder.ln",
    },
)


@torch.no_grad()
def assert_same_there_and_back(model_type, folder):
    spec, original, _ = save_hub_model(folder / "original", model_type)
    expected = original.base_model(torch.tensor([IDS])).last_hidden_state[0]
    model = load_model(spec).whole()
    torch.testing.assert_close(model.transformer.encode(Sequences.of([IDS])), expected, atol=1e-4, rtol=0)
    export(model, folder / "export")
    again, report = transformers.AutoModel.from_pretrained(folder / "export", output_loading_info=True)
    assert type(again) is type(original.base_model) and not any(report.values())
    torch.testing.assert_close(again(torch.tensor([IDS])).last_hidden_state[0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("model_type", [name for name, own in FAMILIES.items() if own.tagger and not own.with_head])
def test_every_family_gives_the_same_states_imported_and_exported_again(model_type, tmp_path, monkeypatch):
    for other in FAMILIES.keys() - {model_type}:  # or XLM-R would leave as a BERT
        monkeypatch.setitem(FAMILIES, other, replace(BERT, block={"positions": None}))
    assert_same_there_and_back(model_type, tmp_path)


@torch.no_grad()
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_the_default_block_with_local_layers_leaves_as_ministral_and_comes_back(attention, tmp_path):
    transformer = toy_transformer(local_layers=(1,), window=2).eval()
    export(Model(transformer, toy_vocabulary()), tmp_path / "export")
    theirs, expected = (
        transformers.AutoModel.from_pretrained(tmp_path / "export", attn_implementation=attention),
        transformer.encode(Sequences.of([IDS])),
    )
    padded = torch.tensor([[*IDS, 0, 0]])
    for states in (
        theirs(torch.tensor([IDS])).last_hidden_state[0],
        theirs(padded, (padded > 0).long()).last_hidden_state[0, : len(IDS)],
        load_model(f"hf:{tmp_path / 'export'}").whole().transformer.encode(Sequences.of([IDS])),
    ):
        torch.testing.assert_close(states, expected, atol=1e-4, rtol=0)


def test_what_ministral_cannot_be_is_refused_without_false_advice(tmp_path):
    model = Model(toy_transformer(local_layers=(1,), rotary_base=160000), toy_vocabulary(), ("de",))
    with pytest.raises(UserError, match=r"needs [^-]*\.$"):
        export(model, tmp_path / "export", "transformers")
    transformers.MinistralConfig(num_key_value_heads=32).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="has is_causal=True"):
        load_model(f"hf:{tmp_path}").whole()


def test_a_new_family_is_one_file_and_one_entry(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="is a megatron-bert model"):
        assert_same_there_and_back("megatron-bert", tmp_path)
    monkeypatch.setitem(FAMILIES, "megatron-bert", MEGATRON)
    assert_same_there_and_back("megatron-bert", tmp_path)


@pytest.mark.parametrize(
    ("model_type", "setting"),
    [
        ("bert", {"is_decoder": True}),
        ("xlm-roberta", {"position_embedding_type": "relative_key"}),
        ("eurobert", {"num_key_value_heads": 1}),
        ("eurobert", {"mlp_bias": True}),
        ("eurobert", {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 250000.0}}),
    ],
)
def test_a_setting_that_mlpt_lacks_is_refused_by_name(model_type, setting, tmp_path):
    spec, _, _ = save_hub_model(tmp_path, model_type, **setting)
    with pytest.raises(UserError, match=f"has {next(iter(setting))}=.*mlpt imports only"):
        load_model(spec).whole()


def test_an_export_never_drops_a_setting_that_its_family_does_not_map(tmp_path, monkeypatch):
    settings = {ours: theirs for ours, theirs in EUROBERT.settings.items() if ours != "norm_eps"}
    monkeypatch.delitem(FAMILIES, "ministral")
    monkeypatch.setitem(FAMILIES, "eurobert", replace(EUROBERT, settings=settings))
    with pytest.raises(UserError, match=r"needs no model\.norm_eps=0\.1"):
        export(Model(toy_transformer(norm_eps=0.1), toy_vocabulary()), tmp_path / "export")
