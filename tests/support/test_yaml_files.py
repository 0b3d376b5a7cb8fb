import time

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mlpt.support.errors import UserError
from mlpt.support.yaml_files import parse_yaml

_KEYS = st.text("abc", min_size=1, max_size=2)
_TREES = st.recursive(st.integers() | _KEYS, lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner))


@given(_TREES, st.booleans())
def test_what_a_writer_writes_is_read_back(tree, flow):
    assert parse_yaml(yaml.safe_dump(tree, default_flow_style=flow), "a.yaml") == tree


def test_a_merged_key_may_be_overridden():
    assert parse_yaml("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}", "a.yaml")["b"] == {"x": 1, "y": 3}


def test_scalars_stay_as_typed_on_request():
    assert parse_yaml("[no, 010]", "a.yaml", as_strings=True) == ["no", "010"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: the key 'a' is given twice, first on line 1"),
        ("top:\n  - a: [1]\n    'a': 2", "line 3: the key 'a' is given twice, first on line 2"),
        ("{a: 1, a: 1}", "line 1: the key 'a' is given twice, first on line 1"),
        ("[" * 1_000_000, "line 1: nested deeper than the limit of 32"),
        ("".join(f"{' ' * level}a:\n" for level in range(2000)), "line 33: nested deeper"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(2000)), "line 32: nested deeper"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(20)), "1,000,000 values"),
        ("a: &a {b: *a}", r"line 1: \*a names no value that ends before it"),
        ("a: 2024-13-45", "not valid YAML: month"),
        ("a: [", "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_doubtful_document_is_refused_quickly(text, message):
    start = time.process_time()
    with pytest.raises(UserError, match=f"^a.yaml.*{message}"):
        parse_yaml(text, "a.yaml")
    assert time.process_time() - start < 2
