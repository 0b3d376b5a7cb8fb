"""The blocks and framings of public translators, in CTranslate2."""

import json

import numpy as np
import pytest
import torch

from mlpt.data.lexicons.shortlist import Shortlist
from mlpt.interop.exported import ExportedTranslator
from mlpt.interop.exporting import export
from mlpt.model.hypotheses import unwritable_ids
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.text.framing import SOURCE_TAG, TARGET_TAG, Framing
from tests.model.padded import Padded
from tests.toy import random_sentences, toy_transformer, toy_vocabulary

pytest.importorskip("ctranslate2")

_TAGGED = Framing(before_source=(SOURCE_TAG,), decoder_start="</s>", before_target=(TARGET_TAG,))
_PREFIXED = Framing(before_source=(TARGET_TAG,), decoder_start="<s>")
FAMILIES = {
    "nllb": ({"block": "nllb"}, _TAGGED),
    "mbart": ({"block": "mbart"}, _TAGGED),
    "marian": ({"block": "marian"}, _PREFIXED),
    "mt5": ({"block": "t5"}, _PREFIXED),
    "t5": ({"block": "t5", "gated": False, "activation": "relu", "tied_output": True}, _PREFIXED),
    "another rotary base": ({"rotary_base": 20}, Framing()),
}


def _model(shape, framing):
    transformer = toy_transformer(max_length=32, **shape).eval().requires_grad_(False)
    return Model(transformer, toy_vocabulary().with_framing(framing), ("de", "fr"))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_export_writes_and_scores_the_same_pieces(family, tmp_path):
    model = _model(*FAMILIES[family])
    vocabulary, texts = model.vocabulary, random_sentences([1, 25, 9, 14])
    export(model, tmp_path / "export")
    tags = [(vocabulary.tag("en"), vocabulary.tag(code)) for code in ["de", "fr"] * 2]
    sources = [vocabulary.source_frame.around(text, *own) for text, own in zip(texts, tags, strict=True)]
    starts = [vocabulary.target_frame.around([], *own)[:-1] for own in tags]
    exported, forced = ExportedTranslator(tmp_path / "export"), len(starts[0]) - 1
    written = [found.ids for (found,) in exported(sources, starts, [20] * 4, 1)]
    assert len({*map(tuple, written)}) > 1
    targets = [vocabulary.target_frame.around(ids, *own) for ids, own in zip(written, tags, strict=True)]
    for source, target, scores in zip(sources, targets, exported.log_probs(sources, targets), strict=True):
        logits = Padded(model.transformer).translation_logits([source], [target[:-1]])[forced:]
        logits[:, unwritable_ids(vocabulary)] = -torch.inf
        expected = logits.log_softmax(1)[range(len(logits)), target[1 + forced :]]
        np.testing.assert_allclose(scores[forced:], expected, atol=1e-4)
        assert logits.argmax(1).tolist()[:-1] == target[1 + forced : -1]
    # A forced tag is one that the model may never write, which must not count against a hypothesis.
    assert min(each.score for found in exported(sources, starts, [20] * 4, 3) for each in found) > -10


@pytest.mark.parametrize("family", FAMILIES)
def test_with_a_shortlist_each_call_writes_the_best_of_the_pieces_that_its_source_allows(family, tmp_path):
    """CTranslate2 gets every call but the first wrong, unless the marks lead the vocabulary."""
    model = _model(*FAMILIES[family])
    vocabulary, names = model.vocabulary, model.vocabulary.pieces
    common, *others = ([names[index] for index in ids] for ids in random_sentences([3] * (1 + len(names)), seed=1))
    shortlist = Shortlist(
        frozenset({("en", "fr"), ("de", "fr"), ("en", "de")}),
        common,
        {names[index]: others[index] for index in vocabulary.text_ids},
    )
    assert export(model, tmp_path / "export", shortlist=shortlist).target_languages == ("fr",)
    exported, tags = ExportedTranslator(tmp_path / "export"), (vocabulary.tag("en"), vocabulary.tag("fr"))
    for text in random_sentences([2, 20, 6]):
        source, start = vocabulary.source_frame.around(text, *tags), vocabulary.target_frame.around([], *tags)[:-1]
        ((found,),) = exported([source], [start], [8], 1)
        listed = {*common, *(name for index in text for name in others[index])}
        allowed = sorted({*map(names.index, listed), *text})
        logits = Padded(model.transformer).translation_logits([source], [[*start, *found.ids]])[len(start) - 1 : -1]
        assert found.ids and [allowed[at] for at in logits[:, allowed].argmax(1)] == found.ids
        assert exported.log_probs([source], [[*start, *found.ids, vocabulary.eos]])[0].max() < 0


@pytest.mark.parametrize(
    "languages, piece, library, message",
    [
        ("it", "a", None, "none for en-de"),
        ("de", "▁zz", None, "--vocab"),
        ("de", "a", "transformers", "Leave it"),
    ],
)
def test_a_shortlist_that_does_not_suit_is_refused(tmp_path, languages, piece, library, message):
    with pytest.raises(UserError, match=message):
        export(
            _model({}, Framing()),
            tmp_path / "out",
            library,
            shortlist=Shortlist(frozenset({("en", languages)}), [piece], {}),
        )
    assert not (tmp_path / "out").exists()


def test_a_fixed_start_is_left_to_ctranslate2_as_in_its_own_conversions(tmp_path):
    export(_model(*FAMILIES["nllb"]), tmp_path / "export")
    assert json.loads((tmp_path / "export/config.json").read_text())["decoder_start_token"] == "</s>"


def test_local_layers_are_refused_by_name(tmp_path):
    with pytest.raises(UserError, match=r"cannot express model.local_layers=\(1,\)"):
        export(_model({"local_layers": (1,)}, Framing()), tmp_path / "export")
