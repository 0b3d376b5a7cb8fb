"""Public corpora read with the counts that their publishers' files have."""

import pytest

from tests.data.helpers import prepared, read


@pytest.mark.parametrize(
    ("prefix", "pattern", "languages", "rows"),
    [
        ("", "multi30k/train.*", 4, 29_000),
        ("", "ntrex128/*.gz", 122, 1_997),  # 120 languages, two of them in two scripts
        ("", "mafand/en-swa/train.*", 2, 30_782),
        ("", "mafand/en-yor/train.*", 2, 6_644),
        ("", "mafand/en-hau/train.*", 2, 3_098),
        ("", "tatoeba-challenge/eng-pol/*", 2, 10_099),
        ("en,cmn=", "manythings-cmn/cmn.txt.gz", 2, 26_388),
        ("", "formats/tmx/*.zip", 2, 3_071),
        ("en:sourceString,sw:targetString=", "formats/csv/*.csv", 2, 328),
        ("", "formats/wmt-xml/*.xml", 2, 1_005),
        ("", "formats/wmt-sgml/*.sgm", 2, 85),
        ("", "formats/moses/nc-5k.*", 2, 5_000),
        ("", "formats/jsonl/en-kin/dev.json", 2, 460),
        ("", "formats/tsv/en-xho/dev.tsv", 2, 486),
    ],
)
def test_counts(corpora, prefix, pattern, languages, rows):
    table = read(*(f"{prefix}{path}" for path in sorted(corpora.glob(pattern))))
    assert (len(table[0]), len(table)) == (languages, rows)


def test_every_tatoeba_pair(corpora):
    challenge = [sorted(folder.glob("*.???.gz")) for folder in corpora.glob("tatoeba-challenge/*-*")]
    assert sum(len(read(*files)) for files in challenge) == 285_803
    english = corpora.glob("tatoeba-laser/*.eng.gz")
    assert sum(len(read(*path.parent.glob(path.name.replace(".eng.", ".*.")))) for path in english) == 88_877


def test_tables_with_quoting_and_line_breaks(corpora):
    # Two of NusaX's files have a spreadsheet's #ERROR! in place of a sentence.
    for pattern, rows in (("nusax-senti/*/train.csv.gz", {499, 500}), ("sib200/*/train.tsv.gz", {701})):
        assert {len(read(f"qaa={path}", role="mono")) for path in corpora.glob(pattern)} == rows


def test_the_misaligned_part_of_mafand_setswana_is_mended(corpora, tmp_path):
    store = prepared(tmp_path, parallel=[sorted(map(str, corpora.glob("mafand/en-tsn/train.*")))])
    moved = {line.line for line in store.dropped() if line.reason == "realigned"}
    assert len(moved & {*range(100, 500), *range(650, 800)}) > 450 and max(moved) < 900
