"""A request is recognised again, however its files are named and its languages were spelled."""

import pytest

from mlpt.data.inputs import Inputs
from mlpt.data.prepare.folder import prepare
from tests.data.helpers import pairs, vocabulary, write_pairs


@pytest.mark.parametrize("name", ["two\nlines", "caf\udce9"], ids=["line break", "not UTF-8"])
def test_any_file_name_is_stored_on_one_line_and_recognised_again(tmp_path, name):
    inputs = Inputs(parallel=[write_pairs(tmp_path, pairs(5), name)])
    first, again = (prepare(inputs, tmp_path / "data", vocabulary=vocabulary()) for _ in range(2))
    assert first.manifest == again.manifest
    assert first.shards[0].sources[0] == f"{tmp_path}/{name.encode('unicode_escape').decode()}.en"


def test_data_stored_under_an_earlier_tag_is_recognised(tmp_path):
    inputs = Inputs(parallel=[write_pairs(tmp_path, pairs(5), other="kor_Hang")])
    manifest = prepare(inputs, tmp_path / "data", vocabulary=vocabulary()).folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('ko"', 'ko-Hang"'))
    assert prepare(inputs, tmp_path / "data", vocabulary=vocabulary()).manifest.languages == ("en", "ko-Hang")
