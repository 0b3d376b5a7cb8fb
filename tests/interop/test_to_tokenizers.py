import io
from functools import cache

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sentencepiece import SentencePieceTrainer

from mlpt.text.framing import Framing
from mlpt.text.normalize import normalize
from mlpt.text.vocabulary import MASK, Vocabulary

to_tokenizers = pytest.importorskip("mlpt.interop.to_tokenizers")

WORDS = "kana lori mino sura tena kiri lono mara Éso ñu 東京 fine 12 . , < >".split()  # noqa: SIM905
LOSSLESS = {"normalization_rule_name": "identity", "byte_fallback": True}
KINDS = {
    "unigram": LOSSLESS,
    "bpe": LOSSLESS | {"model_type": "bpe"},
    "own rules, as XLM-R": {"normalization_rule_name": "nmt_nfkc"},
}
ODD = [*" \t\n\x1f\x85\xa0\u2028\u3000\u200c▁ﬁ，²😀ሰ", "e\u0301", "</s>", "<s>", "<unk>", "<0x41>", MASK]


@cache
def both(kind):
    proto = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=(" ".join(WORDS[start::step]) for start in range(5) for step in range(1, 5)),
        model_writer=proto,
        vocab_size=330,
        hard_vocab_limit=False,
        control_symbols=[MASK],
        minloglevel=2,
        num_threads=1,
        **KINDS[kind],
    )
    vocabulary = Vocabulary(proto.getvalue(), ["en"])
    return vocabulary, to_tokenizers.as_tokenizer(vocabulary, 512)


@pytest.mark.parametrize("framing", [Framing(), Framing(before_source=(), between_pair=("</s>",))])
def test_it_frames_a_pair_as_the_model_does(framing):
    vocabulary = both(next(iter(KINDS)))[0].with_framing(framing)
    expected = vocabulary.source_frame.around(vocabulary.encode_joined(WORDS[:2]), 0, 0)
    assert to_tokenizers.as_tokenizer(vocabulary, 512)(*WORDS[:2])["input_ids"] == expected


@pytest.mark.parametrize("kind", KINDS)
@given(st.lists(st.sampled_from([*WORDS, *ODD, *" " * 8]), max_size=20).map("".join))
@example(" ".join(WORDS + ODD))
@example("▁ kana▁")
def test_it_gives_the_same_ids_and_the_text_back(kind, text):
    vocabulary, tokenizer = both(kind)
    ids = tokenizer(text)["input_ids"]
    assert ids == [vocabulary.bos, *vocabulary.encode([text])[0], vocabulary.eos]
    if KINDS[kind].get("byte_fallback"):
        assert tokenizer.decode(ids, skip_special_tokens=True) == normalize(text)
