"""ModernBERT beside its class in transformers, and the encoders of translators, which read a language's tag."""

import numpy as np
import pytest
import torch
import transformers

import mlpt
from mlpt.cli.main import run
from mlpt.inference.embedding import embed
from mlpt.inference.encoder import ModelEncoder
from mlpt.inference.hub_encoder import HubEncoder, encoder_of
from mlpt.inference.mask_filling import fill_masks
from mlpt.interop.exporting import export
from mlpt.interop.hub import HubModel
from mlpt.interop.loading import load_model
from mlpt.model.sequences import Sequences
from tests.data.helpers import write
from tests.interop.hub_models import save_public_model

TEXTS = ["the quick brown fox jumps over a lazy dog, and it is not what they were looking for", "in this house"]


@torch.no_grad()
def assert_same_logits(model, theirs, tokenizer, texts):
    ours, inputs = model.transformer, tokenizer(texts, padding=True, return_tensors="pt")
    real = inputs["attention_mask"].bool()
    framed = [*map(ModelEncoder(model).framed, model.vocabulary.encode(texts))]
    assert framed == tokenizer(texts)["input_ids"] and len(framed[0]) > 2 * ours.config.window + 1
    logits = ours.mlm_transform(ours.encode(Sequences.of(framed))) @ ours.embedding.T + ours.mlm_bias
    # Real weights magnify rounding at some tokens, so the measure is the error of their own float32 beside float64.
    rounded, exact = (theirs.to(dtype)(**inputs).logits[real] for dtype in (torch.float32, torch.float64))
    torch.testing.assert_close(logits.double(), exact, atol=4 * (rounded - exact).abs().max(), rtol=0)


def assert_same_there_and_back(spec, original, tokenizer, texts, folder):
    model = load_model(spec).whole()
    export(model, folder)
    again, report = transformers.AutoModelForMaskedLM.from_pretrained(folder, output_loading_info=True)
    assert again.config.architectures == ["ModernBertForMaskedLM"] and not any(report.values())
    assert_same_logits(model, original, tokenizer, texts)
    assert_same_logits(model, again, transformers.AutoTokenizer.from_pretrained(folder), texts)
    return model


@pytest.mark.parametrize("kind", ["modernbert", "mmbert"])
def test_modernbert_gives_the_same_logits_past_its_window_there_and_back(kind, tmp_path):
    spec, original, tokenizer = save_public_model(tmp_path / "parent", kind)
    model = assert_same_there_and_back(spec, original, tokenizer, TEXTS, tmp_path / "export")
    assert load_model(f"hf:{tmp_path / 'export'}").whole().fingerprint == model.fingerprint
    original.model.save_pretrained(tmp_path / "headless")
    tokenizer.save_pretrained(tmp_path / "headless")
    encoders = [encoder_of(load_model(own)) for own in (spec, f"hf:{tmp_path / 'headless'}")]
    assert [(type(each), each.fills_masks) for each in encoders] == [(ModelEncoder, True), (ModelEncoder, False)]


@pytest.mark.slow
def test_real_modernbert_does_too_and_fills_masks_alike(tmp_path):
    from sentence_transformers import SentenceTransformer  # which takes seconds

    name, texts = "answerdotai/ModernBERT-base", [". ".join([TEXTS[0]] * 9), TEXTS[1]]
    original = transformers.AutoModelForMaskedLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    encoder = ModelEncoder(assert_same_there_and_back(f"hf:{name}", original, tokenizer, texts, tmp_path / "export"))
    ours, theirs = (
        fill_masks(each, ["The capital of France is <mask>."])[0][0]
        for each in (encoder, HubEncoder(HubModel(name, original.float(), True, tokenizer)))
    )
    assert [each.piece for each in ours] == [each.piece for each in theirs] and ours[0].text.strip() == "Paris"
    pooled = SentenceTransformer(str(tmp_path / "export"), device="cpu").encode(TEXTS)
    np.testing.assert_allclose(pooled, embed(encoder, TEXTS), atol=1e-4)


@pytest.fixture(scope="module")
def nllb(tmp_path_factory):
    return save_public_model(tmp_path_factory.mktemp("nllb"), "nllb")


@torch.no_grad()
def test_embed_gives_the_encoder_the_tag_of_the_language(nllb, tmp_path, capfd):
    (spec, theirs, _), file = nllb, write(tmp_path / "text", TEXTS[:1])
    assert run(["embed", spec, file]) == 2 and "--language" in capfd.readouterr().err
    assert run(["embed", spec, file, "--language", "sw"]) == 0
    tokenizer = transformers.AutoTokenizer.from_pretrained(spec.removeprefix("hf:"), src_lang="swh_Latn")
    states = theirs.get_encoder()(**tokenizer(TEXTS[0], return_tensors="pt")).last_hidden_state
    np.testing.assert_allclose(np.array(capfd.readouterr().out.split(), float), states[0].mean(0), atol=1e-5)


@torch.no_grad()
def test_mt5_has_no_tag_to_ask_for(tmp_path):
    spec, theirs, tokenizer = save_public_model(tmp_path, "mt5")
    states = theirs.get_encoder()(**tokenizer(TEXTS[0], return_tensors="pt")).last_hidden_state
    np.testing.assert_allclose(mlpt.load(spec).embed(TEXTS[0]), states[0].mean(0), atol=1e-5)


@pytest.mark.parametrize(
    ("command", "languages"),
    [
        ("search house FILE", "--language en --query-language de"),
        ("align FILE FILE", "--language en --target-language de"),
    ],
)
def test_search_and_align_ask_for_the_languages(nllb, command, languages, tmp_path, capfd):
    name, *words = command.replace("FILE", write(tmp_path / "text", TEXTS)).split()
    assert run([name, nllb[0], *words]) == 2 and "--language" in capfd.readouterr().err
    assert run([name, nllb[0], *words, *languages.split()]) == 0 and capfd.readouterr().out.strip()


def test_evaluate_measures_what_the_data_has_and_the_model_can_do(nllb, tmp_path):
    files = [
        f"{code}={write(tmp_path / code, [f'{word} {code}' for word in TEXTS[0].split()[:4]])}"
        for code in ("en", "sw", "kl")
    ]
    results = mlpt.workflows.evaluate(nllb[0], parallel=files, beam=1)
    for rows in (results.translation, results.retrieval):
        assert sorted(row.direction for row in rows) == ["en-sw", "sw-en"]
    assert {row.kind for row in results.translation} == {"direct"} and results.probe[0].languages == 2
    assert not results.mlm and any("no tag for kl" in note for note in results.notes)
