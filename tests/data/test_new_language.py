import pytest

from mlpt.cli.main import run
from mlpt.data.inputs import Inputs
from mlpt.data.prepare.folder import prepare
from mlpt.data.store import Store
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize
from mlpt.text.vocabulary.pieces import count_pieces
from tests.data.helpers import stored, write
from tests.text.helpers import GREEK, LATIN, learned, made_up


def test_amharic_takes_under_half_the_pieces_of_byte_fallback(tmp_path, corpora):
    parent, inputs = learned("unigram"), Inputs(mono=[f"am={corpora}/ntrex128/newstest2019-ref.amh.txt.gz"])
    grown = prepare(inputs, tmp_path / "grown", vocabulary=parent, extend=True)
    in_bytes = prepare(inputs, tmp_path / "bytes", vocabulary=parent)
    unseen = stored(in_bytes, "am", "valid")
    assert unseen and stored(grown, "am", "valid") == list(map(normalize, unseen))
    assert count_pieces(grown.vocabulary, unseen).sum() < count_pieces(parent, unseen).sum() / 3
    assert grown.vocabulary.is_extension_of(parent)


def test_prepare_adds_pieces_by_default_and_says_what_they_gain(tmp_path):
    parent, texts = learned("bpe"), {"en": made_up(LATIN, 19), "el": made_up(GREEK, 19)}
    parent.save(tmp_path)
    files = [write(tmp_path / f"a.{language}", lines) for language, lines in texts.items()]
    command = ["prepare", "--mono", *files, "--vocab", str(tmp_path), "--out"]
    assert run([*command, str(tmp_path / "grown")]) == run([*command, str(tmp_path / "fixed"), "--fixed-vocab"]) == 0
    grown, words = Store(tmp_path / "grown"), len(" ".join(texts["el"]).split())
    before, after = (count_pieces(each, texts["el"]).sum() / words for each in (parent, grown.vocabulary))
    assert after < before / 2
    assert f"el: {before:.2f} pieces per word before, {after:.2f} after." in grown.manifest.notes
    assert Store(tmp_path / "fixed").vocabulary.proto == parent.proto
    with pytest.raises(UserError, match="adding pieces was on"):
        prepare(Inputs(mono=files), tmp_path / "grown", vocabulary=parent)
