import gzip
import json

import pyarrow
import pytest
import yaml
from pyarrow import parquet

from mlpt.data.inputs import Inputs
from mlpt.data.prepare.folder import prepare
from mlpt.support.errors import UserError
from tests.data.helpers import pairs, prepared, sentences, stored, vocabulary, write, write_pairs
from tests.slurm.cluster import ROOT

SHIPPED = ROOT / "manifests" / "100lang.yaml"


def from_manifest(folder, text):
    return prepared(folder, manifest=write(folder / "corpus.yaml", [text]))


def test_globs_columns_weights_caps_and_directions(tmp_path):
    for seed in (0, 1):
        write_pairs(tmp_path / "text", pairs(5, seed), f"part{seed}")
    write(tmp_path / "web.txt", sentences("de", 10))
    write(tmp_path / "terms.csv", ["a,b,c", "water,maji,eau"])
    store = from_manifest(
        tmp_path,
        """
        mono:
          - {files: web.txt, language: no, max_examples: 3}
        parallel:
          - {files: [text/*.en, text/*.de], weight: 2.5, directions: deu>en}
          - {files: terms.csv, columns: {en: a, sw: b, fr: c}, directions: ["*>sw"]}
        """,
    )
    assert [(shard.languages, shard.rows, shard.weight, shard.directions) for shard in store.shards] == [
        (["no"], 3, 1, []),
        (["en", "de"], 5, 2.5, [(1, 0)]),
        (["en", "de"], 5, 2.5, [(1, 0)]),
        (["en", "sw", "fr"], 1, 1, [(0, 1), (2, 1)]),
    ]


def test_lines_are_joined_within_a_document_up_to_the_limit(tmp_path):
    long_document = sentences("en", 100)
    write(tmp_path / "en.txt", ["One.", "Two.", "", "Three.", "", *long_document])
    write(tmp_path / "val.en", ["Other."])
    store = from_manifest(tmp_path, "mono: [{files: en.txt, join_lines: true}]\nvalid: [{files: val.en}]")
    first, second, *rest = stored(store, "en")
    assert (first, second, " ".join(rest)) == ("One. Two.", "Three.", " ".join(long_document))
    assert 450 < store.shards[0].longest <= 510


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mono: [{files: a.en, wieght: 2}]", "mono entry 1 wieght: no such key. Did you mean weight"),
        ("mono: [{files: a.en, weight: -1}]", "weight: Input should be greater than 0"),
        ("mono: [{files: b*.en}]", "mono entry 1: no file matches b"),
        ("mono: [{weight: 1}]", "either `files` or `dataset`"),
        ("train: [{files: a.en}]", "train: expected lists"),
        ("", "top level: expected lists"),
        ("mono: [", "not valid YAML"),
        ("mono: [{files: a.en}]\nmono: [{files: a.de}]", "line 2: the key 'mono' is given twice, first on line 1"),
        pytest.param("mono: " + "[" * 5000, "nested deeper than the limit", id="deep"),
        ("parallel: [{files: [a.en, a.de], directions: en>fr}]", "no direction 'en>fr'"),
        ("parallel: [{files: [a.en, a.de], directions: en-de}]", "no direction 'en-de'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    write_pairs(tmp_path, pairs(3), "a")
    with pytest.raises(UserError, match=message):
        from_manifest(tmp_path, text)


def test_the_shipped_manifest_names_over_100_languages_and_pairs_only_those():
    corpora = Inputs(manifest=SHIPPED).corpora()
    languages = [corpus.columns[0][0] for corpus in corpora if corpus.role == "mono"]
    assert len(set(languages)) == len(languages) > 100
    paired = {code for corpus in corpora if corpus.role != "mono" for code in corpus.dataset.config.split("-")}
    assert paired <= set(languages)


def write_local_hub(folder):
    """The shipped manifest cut to a few configs, beside data sets that are laid out as the hub's are."""
    manifest = yaml.load(SHIPPED.read_text(), yaml.BaseLoader)
    for (entry,) in manifest.values():
        entry["configs"] = [config for config in entry["configs"] if config in ("iw", "no", "en-id", "en-no")]
    web, opus = (folder / manifest[role][0]["dataset"] for role in ("mono", "parallel"))
    cards = {web: [], opus: []}
    for code in manifest["mono"][0]["configs"]:
        pages = ({"text": f"{line}\nMore.", "timestamp": "2020", "url": "u"} for line in sentences("de", 4))
        name = f"multilingual/c4-{code}.tfrecord-00000-of-00001.json.gz"
        (web / "multilingual").mkdir(parents=True, exist_ok=True)
        (web / name).write_bytes(gzip.compress("\n".join(map(json.dumps, pages)).encode()))
        cards[web].append({"config_name": code, "data_files": [{"split": "train", "path": name}]})
    for config in manifest["parallel"][0]["configs"]:
        (opus / config).mkdir(parents=True)
        for split, count in (("train", 5), ("test", 2)):
            rows = [{"translation": dict(zip(config.split("-"), pair, strict=True))} for pair in pairs(count)]
            parquet.write_table(pyarrow.Table.from_pylist(rows), opus / config / f"{split}-00000-of-00001.parquet")
        files = [{"split": split, "path": f"{config}/{split}-*"} for split in ("train", "test")]
        cards[opus].append({"config_name": config, "data_files": files})
    for place, configs in cards.items():
        write(place / "README.md", ["---", yaml.safe_dump({"configs": configs}), "---"])
    return write(folder / "100lang.yaml", [yaml.safe_dump(manifest)])


@pytest.fixture
def offline(monkeypatch, tmp_path):
    import datasets
    import huggingface_hub

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return datasets


def test_the_shipped_manifest_streams_data_sets_of_the_hub_layout(tmp_path, offline):
    store = prepared(tmp_path, manifest=write_local_hub(tmp_path))
    assert store.manifest.languages == ("en", "he", "id", "no")
    assert stored(store, "he") == [f"{line} More." for line in sentences("de", 4)]
    assert stored(store, "id") == sentences("de", 5)[2:]  # the first two are the test split


def test_a_change_in_a_data_sets_folder_is_noticed(tmp_path, offline):
    inputs = Inputs(manifest=write(tmp_path / "a.yaml", ["mono: [{dataset: set, language: en}]"]))
    write(tmp_path / "set/train.jsonl", ['{"text": "One"}'])
    prepare(inputs, tmp_path / "data", vocabulary=vocabulary())
    write(tmp_path / "set/train.jsonl", ['{"text": "Two"}'])
    with pytest.raises(UserError, match=r"train\.jsonl has changed"):
        prepare(inputs, tmp_path / "data", vocabulary=vocabulary())


def test_a_saved_data_set_and_a_wrong_split(tmp_path, offline):
    rows = offline.Dataset.from_list([{"en": "One", "sw": "Moja"}])
    offline.DatasetDict(train=rows).save_to_disk(tmp_path / "saved")
    assert list(from_manifest(tmp_path, "parallel: [{dataset: saved}]").examples("train")) == rows.to_list()
    with pytest.raises(UserError, match=r"saved \(dev\) could not be read"):
        from_manifest(tmp_path, "parallel: [{dataset: saved, split: dev}]")
