"""Data sets on the hub, through its real client, from a server on loopback that limits and breaks requests."""

import gzip
import json
import os
import shutil
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow
import pytest
from pyarrow import parquet

from mlpt.data.inputs import Inputs
from mlpt.data.prepare.folder import prepare
from mlpt.data.store import Store
from mlpt.support.errors import UserError
from tests.data.helpers import pairs, prepared, sentences, stored, vocabulary, write
from tests.slurm.cluster import wait_until

COMMIT = "c0ffee" * 6 + "0000"
PAGES = {code: [sentences("de", 40, 10 * seed + part) for part in range(3)] for seed, code in enumerate(["de", "no"])}
MANIFEST = "mono: [{dataset: some/web, configs: [de, no]}]", "parallel: [{dataset: some/web, configs: de-en}]"


def _files():
    table, saved = (
        pyarrow.Table.from_pylist([{"translation": {"en": en, "de": de}} for en, de in pairs(5, 99)]),
        BytesIO(),
    )
    parquet.write_table(table, saved)
    files = {"README.md": b"", "de-en/train-0.parquet": saved.getvalue(), "de-en/notes.txt": b"No data."}
    for code, parts in PAGES.items():
        for index, texts in enumerate(parts):
            records = "".join(json.dumps({"text": text, "url": "u"}) + "\n" for text in texts)
            files[f"pages/{code}.{index}.json.gz"] = gzip.compress(records.encode())
    return files | {"de-en/train-1.txt": b"No data.", "words.csv": b"en;de\nYes, please;Ja\n"}


class Hub(ThreadingHTTPServer):
    """`faults` has what goes wrong with the next requests of a kind: 429, 503 or "cut"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.files = f"http://127.0.0.1:{self.server_port}", _files()
        self.faults, self.requests = {}, []  # each with its kind, its time and its range

    def times(self, kind):
        return [when for own, when, _ in self.requests if own == kind]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        name, page = unquote(url.path.partition(f"/resolve/{COMMIT}/")[2]), int(parse_qs(url.query).get("page", "0")[0])
        kind = f"{self.command} {name}" if name else f"tree {page}" if "/tree/" in url.path else "card"
        hub.requests.append((kind, time.monotonic(), self.headers["Range"]))
        fault = hub.faults[kind].pop(0) if hub.faults.get(kind) else None
        if "some/web" not in url.path:
            self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        elif fault in (429, 503):
            self.answer(fault, b"", {"RateLimit": '"api";r=0;t=1'})
        elif name:
            start = int((self.headers["Range"] or "bytes=0-")[6:-1])
            headers = {"ETag": f'"{len(hub.files[name])}"', "X-Repo-Commit": COMMIT}
            self.answer(206 if start else 200, hub.files[name][start:], headers, fault == "cut")
        elif kind == "card":
            configs = [{"config_name": code, "data_files": f"pages/{code}.*"} for code in PAGES]
            configs.append({"config_name": "words", "data_files": "words.csv", "sep": ";", "made_by": "us"})
            card = {"configs": [*configs, {"config_name": "de-en", "data_dir": "de-en"}]}
            self.answer(200, json.dumps({"sha": COMMIT, "cardData": card}).encode(), {})
        else:
            tree = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in list(hub.files)[page::2]]
            more = {} if page else {"Link": f'<{hub.url}{url.path}?page=1>; rel="next"'}
            self.answer(200, json.dumps(tree).encode(), more)

    do_HEAD = do_GET

    def answer(self, status, body, headers, is_cut=False):
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if is_cut else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    from huggingface_hub import constants

    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})  # workers would lack the changes below
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 100)  # the client keeps only whole chunks
        monkeypatch.setattr("mlpt.data.readers.data_sets.PAUSES_SECONDS", (0,))
        yield server
        server.shutdown()


def assert_whole(store):
    """No cleaning was asked for, so a doubled example would show."""
    found = [example for split in ("train", "valid") for example in store.examples(split)]
    texts = Counter((code, example[code]) for example in found if len(example) == 1 for code in example)
    assert texts == Counter((code, text) for code, parts in PAGES.items() for part in parts for text in part)
    assert sorted((example["en"], example["de"]) for example in found if len(example) > 1) == sorted(pairs(5, 99))


@pytest.mark.slow
def test_waiting_times_are_honoured_and_a_broken_download_goes_on(tmp_path, hub):
    limited = "card", "tree 1", "HEAD pages/de.0.json.gz", "GET pages/de.1.json.gz"
    hub.faults = {kind: [429] * (1 + kind.startswith("HEAD")) for kind in limited}
    hub.faults |= {"GET pages/no.1.json.gz": ["cut", "cut"], "GET pages/no.2.json.gz": [503]}
    assert_whole(prepared(tmp_path, manifest=write(tmp_path / "a.yaml", MANIFEST), clean=False))
    assert not any(hub.faults.values())
    assert all(hub.times(kind)[-1] - hub.times(kind)[-2] >= 2 for kind in limited)  # it would wait 1 s unasked
    starts = [int(span[6:-1]) for kind, _, span in hub.requests if span]
    assert len(starts) == 2 and 0 < starts[0] < starts[1]


def test_after_a_failure_only_the_missing_files_are_fetched(tmp_path, hub):
    inputs, out = Inputs(manifest=write(tmp_path / "a.yaml", MANIFEST), clean=False), tmp_path / "data"
    hub.faults = {"GET pages/no.1.json.gz": [503, 503]}
    with pytest.raises(UserError, match="run the same command to continue"):
        prepare(inputs, out, vocabulary=vocabulary())
    assert_whole(prepare(inputs, out, vocabulary=vocabulary()))
    counts = Counter(kind for kind, _, _ in hub.requests if not kind.endswith("no.1.json.gz"))
    assert set(counts.values()) == {1}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.yaml", "data"]


def test_max_examples_fetches_no_more_files_than_it_needs(tmp_path, hub, monkeypatch):
    monkeypatch.setattr("mlpt.data.readers.formats._SAMPLE_RECORDS", 10)
    manifest = write(tmp_path / "a.yaml", ["mono: [{dataset: some/web, configs: de, max_examples: 50}]"])
    store = prepared(tmp_path, manifest=manifest)
    assert sorted(stored(store, "de") + stored(store, "de", "valid")) == sorted(PAGES["de"][0] + PAGES["de"][1][:10])
    assert not hub.times("GET pages/de.2.json.gz")


def test_a_file_is_read_with_the_settings_on_its_card(tmp_path, hub):
    store = prepared(tmp_path, manifest=write(tmp_path / "a.yaml", ["parallel: [{dataset: some/web, configs: words}]"]))
    assert list(store.examples("train")) == [{"en": "Yes, please", "de": "Ja"}]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("dataset: some/web, language: de", "several configs, such as de"),
        ("dataset: some/web, configs: sw", "no such config"),
        ("dataset: some/web, configs: de, split: test", "its splits are train"),
        ("dataset: some/other, language: de", "Not Found"),
    ],
)
def test_mistakes_are_named(tmp_path, hub, entry, message):
    with pytest.raises(UserError, match=message):
        prepared(tmp_path, manifest=write(tmp_path / "a.yaml", [f"mono: [{{{entry}}}]"]))


@pytest.mark.slow
def test_the_slurm_array_lists_once_and_fetches_each_file_once(tmp_path, hub, slurm):
    shutil.copytree(Path(__file__).parents[2] / "slurm", tmp_path / "slurm")
    write(tmp_path / "manifests" / "100lang.yaml", MANIFEST)
    hub.faults = {"card": [429]}
    variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "cache"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    slurm.output(
        "sbatch", "--array=0-1", "slurm/prepare.sh", "--no-clean", cwd=tmp_path, HF_HUB_OFFLINE="0", **variables
    )

    def logs():
        return "".join(path.read_text() for path in tmp_path.glob("mlpt-prepare-*.log"))

    wait_until(lambda: not slurm.output("squeue", "--noheader", "--name=mlpt-prepare"), 180, logs)
    assert logs().count("data/100lang: ") == 2, logs()
    assert_whole(Store(tmp_path / "data" / "100lang"))
    counts = Counter(kind for kind, _, _ in hub.requests)
    assert counts.pop("card") == 2 and set(counts.values()) == {1}
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["100lang"]
