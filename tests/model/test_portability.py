"""The default block can be written in other libraries' terms, with pruned heads too. Export depends on that."""

from itertools import count

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from mlpt.inference.beam_search import beam_search
from mlpt.model.sequences import Sequences
from tests.model.padded import pad
from tests.toy import random_sentences, toy_transformer, toy_vocabulary

pytestmark = pytest.mark.parametrize("shape", [{}, {"heads": 2, "head_width": 8}, {"heads": 3, "head_width": 8}])


def as_eurobert(model):
    transformers, config = pytest.importorskip("transformers"), model.config
    head_width = config.attention_width // config.heads
    # EuroBERT wants a number of heads that divides the width, so heads of zeros fill the gap.
    heads = next(heads for heads in count(config.heads) if config.width % heads == 0)
    spare = (heads - config.heads) * head_width

    def halves(weight):
        """Rotary pairs are neighbours here, and half a head apart there."""
        return weight.unflatten(0, (config.heads, -1, 2)).transpose(1, 2).flatten(0, 2)

    weights = {
        "embed_tokens.weight": model.embedding * config.width**0.5,
        "norm.weight": model.encoder.final_norm.weight,
    }
    for number, layer in enumerate(model.encoder.layers):
        attention = layer.self_attention
        parts = {
            "input_layernorm": layer.self_attention_norm.weight,
            "self_attn.q_proj": F.pad(halves(attention.query.weight), (0, 0, 0, spare)),
            "self_attn.k_proj": F.pad(halves(attention.key.weight), (0, 0, 0, spare)),
            "self_attn.v_proj": F.pad(attention.value.weight, (0, 0, 0, spare)),
            "self_attn.o_proj": F.pad(attention.output.weight, (0, spare)),
            "post_attention_layernorm": layer.ffn_norm.weight,
            "mlp.gate_proj": layer.ffn.gate.weight,
            "mlp.up_proj": layer.ffn.up.weight,
            "mlp.down_proj": layer.ffn.output.weight,
        }
        weights |= {f"layers.{number}.{name}.weight": weight for name, weight in parts.items()}
    other = transformers.EuroBertModel(
        transformers.EuroBertConfig(
            vocab_size=len(model.embedding),
            hidden_size=config.width,
            intermediate_size=config.ffn_width,
            num_hidden_layers=config.encoder_layers,
            num_attention_heads=heads,
            head_dim=head_width,
            rms_norm_eps=config.norm_eps,
            rope_parameters={"rope_type": "default", "rope_theta": 10000.0},
            **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "mask_token_id"], 1),
        )
    )
    other.load_state_dict(weights)
    return other.eval()


def as_ctranslate2(model, names, folder):
    ctranslate2, config = pytest.importorskip("ctranslate2"), model.config
    specs, head_width = ctranslate2.specs, config.attention_width // config.heads
    block = {"activation": specs.Activation.SWISH, "ffn_glu": True, "rms_norm": True}
    block |= {"rotary_dim": 0, "rotary_interleave": True, "head_dim": head_width, "num_heads_kv": config.heads}
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(config.encoder_layers, config.heads, **block),
        specs.TransformerDecoderSpec(config.decoder_layers, config.heads, **block),
    )

    def fill(attention, norm, groups):
        attention.layer_norm.gamma = norm.weight.numpy()
        for linear, group in zip(attention.linear, groups, strict=True):
            linear.weight = torch.cat([part.weight for part in group]).numpy()

    for other, stack in ((spec.encoder, model.encoder), (spec.decoder, model.decoder)):
        other.layer_norm.gamma = stack.final_norm.weight.numpy()
        for into, layer in zip(other.layer, stack.layers, strict=True):
            own = layer.self_attention
            fill(into.self_attention, layer.self_attention_norm, [[own.query, own.key, own.value], [own.output]])
            if stack is model.decoder:
                own = layer.source_attention
                fill(into.attention, layer.source_attention_norm, [[own.query], [own.key, own.value], [own.output]])
            into.ffn.layer_norm.gamma = layer.ffn_norm.weight.numpy()
            into.ffn.linear_0.weight = layer.ffn.gate.weight.numpy()
            into.ffn.linear_0_noact.weight = layer.ffn.up.weight.numpy()
            into.ffn.linear_1.weight = layer.ffn.output.weight.numpy()
    embedding = model.embedding.numpy()
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = spec.decoder.projection.weight = embedding
    # Its encoder adds sinusoids unless it is given a table.
    spec.encoder.position_encodings.encodings = np.zeros((config.max_length, config.width), np.float32)
    spec.config.layer_norm_epsilon, spec.config.decoder_start_token = config.norm_eps, None
    spec.register_source_vocabulary(names)
    spec.register_target_vocabulary(names)
    spec.validate()
    spec.optimize()
    spec.save(str(folder))
    return ctranslate2.Translator(str(folder), intra_threads=1)


@torch.no_grad()
def test_the_encoder_is_eurobert(shape):
    model, sentences = toy_transformer(**shape), random_sentences([3, 40, 17])
    ids, real = pad(sentences)
    states = as_eurobert(model)(ids, attention_mask=real.long()).last_hidden_state
    torch.testing.assert_close(states[real], model.encode(Sequences.of(sentences)), atol=1e-4, rtol=1e-4)


def test_ctranslate2_writes_the_same_greedy_output(shape, tmp_path):
    model, vocabulary = toy_transformer(**shape).requires_grad_(False), toy_vocabulary()
    names, sentences = [*vocabulary.pieces, *vocabulary.languages], random_sentences([3, 40, 17, 8])
    tags = [vocabulary.tag(language) for language in ("de", "fr", "en", "de")]
    none = torch.empty(0, dtype=torch.long)
    ours = beam_search(model, Sequences.of(sentences), tags, [12] * 4, 1, vocabulary.eos, none)
    theirs = as_ctranslate2(model, names, tmp_path).translate_batch(
        [[names[index] for index in sentence] for sentence in sentences],
        [[names[tag]] for tag in tags],
        beam_size=1,
        max_decoding_length=12,
    )
    assert len({index for hypothesis in ours for index in hypothesis.ids}) > 10
    assert [result.hypotheses[0] for result in theirs] == [[names[i] for i in hypothesis.ids] for hypothesis in ours]
