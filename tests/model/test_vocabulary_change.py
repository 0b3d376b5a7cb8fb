import pytest
import torch

from mlpt.model.sequences import Sequences
from mlpt.model.stored import Model
from mlpt.model.vocabulary_change import change_vocabulary
from mlpt.support.errors import UserError
from mlpt.text.vocabulary import Vocabulary
from mlpt.text.vocabulary.growth import grow_vocabulary
from mlpt.text.vocabulary.pieces import with_pieces
from mlpt.text.vocabulary.trimming import trim_vocabulary
from tests.text.helpers import ACCENTED, GREEK, KINDS, LATIN, learned, made_up
from tests.toy import toy_transformer


def _model(vocabulary: Vocabulary) -> Model:
    return Model(toy_transformer("bert", len(vocabulary)).eval(), vocabulary, vocabulary.languages)


def _logits(model: Model, text: str, pieces: list[str]) -> torch.Tensor:
    """The encoder's and the decoder's logits for these pieces."""
    transformer, vocabulary = model.transformer, model.vocabulary
    (ids,) = vocabulary.encode([text])
    source, target = (
        Sequences.of([[vocabulary.bos, *ids, vocabulary.eos]]),
        Sequences.of([[vocabulary.tag("el"), *ids]]),
    )
    encoded = transformer.encode(source)
    states = torch.cat([transformer.mlm_transform(encoded), transformer.decode(target, source, encoded)])
    return (states @ transformer.embedding.T + transformer.mlm_bias)[:, vocabulary.processor.piece_to_id(pieces)]


@pytest.mark.parametrize("kind", KINDS)
def test_growing_and_trimming_leave_the_logits_of_kept_pieces(kind, tmp_path):
    model, text = _model(learned(kind, with_greek=True)), made_up(GREEK, 50)
    grown = grow_vocabulary(model.vocabulary, {"cs": made_up(ACCENTED, 200)})
    changed = Vocabulary(trim_vocabulary(grown, text + made_up(ACCENTED, 200)).proto, ["cs", "el"])
    change_vocabulary(model, changed).save(tmp_path / "model")
    loaded, kept = Model.load(tmp_path / "model"), sorted(set(changed.pieces) & set(model.vocabulary.pieces))
    assert len(kept) < min(changed.piece_count, model.vocabulary.piece_count)
    torch.testing.assert_close(_logits(loaded, text[0], kept), _logits(model, text[0], kept))
    assert loaded.target_languages == ("el",)


def test_a_new_piece_starts_from_those_that_spell_it():
    model = _model(learned("unigram"))
    old, word = model.vocabulary, max(made_up(LATIN, 1)[0].split(), key=len) * 2
    changed = change_vocabulary(model, with_pieces(old, {f"▁{word}": -1, "é": -1})).transformer
    sources = old.encode([word])[0], old.processor.piece_to_id(["<0xC3>", "<0xA9>"])
    for row, ids in enumerate(sources, old.piece_count):
        torch.testing.assert_close(changed.embedding[row], model.transformer.embedding[ids].mean(0))
        torch.testing.assert_close(changed.mlm_bias[row], model.transformer.mlm_bias[ids].mean())


def test_characters_that_were_unknown_start_apart():
    model = _model(learned("unigram", byte_fallback=False))
    first, second = change_vocabulary(model, with_pieces(model.vocabulary, {"α": -1, "β": -1})).transformer.embedding[
        -3:-1
    ]
    assert (first - second).norm() > 0.3 * first.norm()


def test_a_new_tag_starts_from_a_like_language_or_near_the_mean():
    model = _model(learned("unigram", with_greek=True))
    old_tags, wider = model.transformer.embedding[-2:], model.vocabulary.with_languages(["cs"])
    assert torch.equal(change_vocabulary(model, wider, like="ell").transformer.embedding[-1], old_tags[1])
    tag, again = (change_vocabulary(model, wider).transformer.embedding[-1] for _ in range(2))
    assert torch.equal(tag, again)
    assert (tag - old_tags.mean(0)).norm() < (tag - old_tags).norm(dim=1).min()
    with pytest.raises(UserError, match="It knows: el en"):
        change_vocabulary(model, wider, like="sk")
