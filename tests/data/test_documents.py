"""Monolingual text keeps its documents through cleaning, the split and the cuts into parts and shares."""

import json
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlpt.data.prepare import reading
from mlpt.data.prepare.cleaning import duplicates
from tests.data.helpers import prepared, sentences, write


def write_documents(path, texts):
    return write(path, chain.from_iterable([*lines, ""] for lines in texts))


def documents(store, split="train"):
    found = []
    for index, shard in store.split(split).items():
        firsts = store.document_bounds(index, np.arange(shard.rows))[0]
        for _, rows in groupby(range(shard.rows), firsts.__getitem__):
            found.append([store.vocabulary.decode(store.cell(index, row).tolist()) for row in rows])
    return found


@settings(max_examples=4, deadline=None)
@given(st.lists(st.integers(1, 12), min_size=20, max_size=40), st.integers(100, 3000))
def test_documents_stay_whole_wherever_the_work_is_cut(sizes, cut):
    texts = [sentences("en", size, seed) for seed, size in enumerate(sizes)]
    with TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        path = write_documents(Path(name) / "a.en", [*texts, texts[0]])
        whole = prepared(Path(name), mono=[path])
        patch.setattr(reading, "PART_CHARACTERS", 5 * cut)
        patch.setattr(reading, "SHARE_BYTES", 12 * cut)
        patch.setattr(duplicates, "RUN_ROWS", 60)
        assert prepared(Path(name), mono=[path]).fingerprint == whole.fingerprint
        train, valid = documents(whole), documents(whole, "valid")
    assert 1 <= len(valid) <= 3 and train == [lines for lines in texts if lines not in valid]
    assert len(train) + len(valid) == len(texts)


def test_a_repeated_header_goes_and_a_short_refrain_stays(tmp_path):
    a, b, c, d, e = sentences("en", 5)
    notice = "The dog asks that you accept all of our cookies today."
    path = write_documents(tmp_path / "a.en", [["Home", a, "Yes.", notice, b], ["HOME", c, "Yes!", d, notice, e]])
    assert documents(prepared(tmp_path, mono=[path])) == [["Home", a, "Yes.", notice, b], [c, "Yes!", d, e]]


def test_a_book_gives_passages_to_validation_and_is_not_joined_across_them(tmp_path):
    lines = sentences("en", 1000)
    store = prepared(tmp_path, mono=[write_documents(tmp_path / "a.en", [lines[:990], lines[990:]])])
    train, valid = documents(store), documents(store, "valid")
    assert 30 <= sum(map(len, valid)) <= 100 and len(train) <= 2 + len(valid)
    assert sum(sorted(train + valid, key=lambda own: lines.index(own[0])), []) == lines  # noqa: RUF017


def test_a_long_record_is_one_document_and_keeps_its_end(tmp_path):
    texts = [" ".join(sentences("en", count, count)) for count in (300, 1, 200)]
    path = write(tmp_path / "a.jsonl", (json.dumps({"text": text}) for text in texts))
    assert [" ".join(rows) for rows in documents(prepared(tmp_path, mono=[f"en={path}"]))] == texts


def test_a_list_of_sentences_has_no_documents(tmp_path):
    store = prepared(tmp_path, mono=[write(tmp_path / "a.en", sentences("en", 30))])
    assert [shard.documents for shard in store.shards] == [0, 0] and not list(store.folder.glob("shards/*.documents"))


def test_one_long_document_among_short_ones_is_not_all_held_out(tmp_path):
    texts = [sentences("en", 200 if seed == 4 else 2, seed) for seed in range(10)]
    store = prepared(tmp_path, mono=[write_documents(tmp_path / "a.en", texts)])
    assert 0 < sum(map(len, documents(store, "valid"))) <= 218 // 5
