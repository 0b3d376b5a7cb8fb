import io
import os
import signal
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import openai
import pytest
from libretranslatepy import LibreTranslateAPI

from mlpt.cli.main import run
from mlpt.inference.translation.sentence_translator import SentenceTranslator
from mlpt.serve import limits, server
from mlpt.serve.web.access import Access
from mlpt.support.console import reporting
from tests.serve.servers import ORDER, Client, command, held_up, raw_request, serving, wait_until


@pytest.fixture
def keys(tmp_path):
    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbfone # Ana\r\n\r\n# none\r\n  two \r\n")
    return tmp_path / "keys"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--host", "0.0.0.0"], "Add --api-keys"),
        (["--host", "::"], "Add --api-keys"),
        (["--host", ""], "Add --api-keys"),
        (["--host", "127.0.0.1.example.org"], "Add --api-keys"),
        (["--allow-host", "translate.example.org"], "Add --api-keys"),
        (["--host", "0.0.0.0", "--api-keys", os.devnull], "holds no key"),
        (["--allow-origin", "*"], "takes something like"),
    ],
)
def test_it_refuses_to_be_open_by_accident(options, message, monkeypatch, capsys):
    monkeypatch.setattr(server, "serve", lambda *_: pytest.fail("it would have listened"))
    assert run(["serve", "model", *options]) == 2 and message in capsys.readouterr().err


def test_keys_or_the_choice_to_be_open_allow_another_address(keys):
    assert (
        Access("0.0.0.0", keys).needs_key and Access("0.0.0.0", is_open=True).shown_host == socket.gethostname().lower()
    )


def test_a_port_in_use_is_reported(client, capsys):
    assert run(["serve", "model", "--port", str(client.port)]) == 2 and "another --port" in capsys.readouterr().err


def test_all_work_needs_a_key(served_models, keys):
    with serving(served_models, key_file=keys) as client:
        for path in ("translate", "translate_file", "detect", "predict"):
            for key in (None, "", "# none", "on", ["one"], "one # Ana"):
                assert client.post(path, json={"q": "kana", "api_key": key} | ORDER).status_code == 403
        assert [client.get(path).status_code for path in ("metrics", "v1/models")] == [403, 401]
        assert all(client.get(path).ok for path in ("", "languages", "health", "ready"))
        assert LibreTranslateAPI(client.url, "one").translate("kana", "en", "de")
        assert client.upload("a.md", "kana", api_key="two").ok
        assert openai.OpenAI(base_url=f"{client.url}v1", api_key="two").embeddings.create(model="first", input="a").data
        with pytest.raises(openai.AuthenticationError, match="Invalid API key"):
            openai.OpenAI(base_url=f"{client.url}v1", api_key="three").embeddings.create(model="first", input="a")


def test_other_sites_and_names_are_refused_unless_allowed(served_models):
    wiki = "https://wiki.example.org"
    with serving(served_models, is_open=True, names=["mt.example.org"], origins=[wiki]) as client:

        def ask(headers):
            return client.post("translate", data={"q": "kana"} | ORDER, headers=headers)

        for headers in (
            {"host": "other.example.org"},
            {"host": "localhost.example.org", "origin": "http://localhost.example.org"},
            {"origin": "https://other.example.org"},
            {"origin": "http://127.0.0.1:1"},
            {"origin": "null"},
            {"sec-fetch-site": "cross-site"},
        ):
            assert ask(headers).status_code == 403 and "access-control-allow-origin" not in ask(headers).headers
        assert ask({"host": "[::1]:5000"}).ok and ask({"host": "mt.example.org", "origin": "https://mt.example.org"}).ok
        assert ask({"origin": wiki, "sec-fetch-site": "cross-site"}).headers["access-control-allow-origin"] == wiki
        assert client.options("translate", headers={"origin": wiki, "access-control-request-method": "POST"}).ok
        assert client.get("", headers={"sec-fetch-site": "cross-site"}).ok


def test_a_files_name_and_content_stay_text(client):
    headers = client.upload('../ü "<b>\u202e;.html', "<p>kana</p>", reply="file").headers
    assert headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%BC%20%2522%3Cb%3E%3B.de.html"
    assert headers["content-type"] == "application/octet-stream" and headers["x-content-type-options"] == "nosniff"
    assert "set-cookie" not in client.get("download_file/a%0D%0ASet-Cookie:%20a.md?YQ==").headers
    assert [client.get(f"download_file/{link}").status_code for link in ("a.exe?YQ==", "a.md?Y")] == [400, 400]


def test_each_limit_gives_413_before_any_work(client):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr("word/document.xml", bytes(limits.UNPACKED_BYTES + 1))
    before = client.metric("mlpt_batch_size_count")
    answers = {
        "100,000 characters": client.translate(["a" * 60_000] * 2),
        "2,048 texts": client.translate(["a"] * 2049),
        "2,000 terms": client.translate("a", glossary=dict.fromkeys(map(str, range(2001)), "a")),
        "2,000,000 bytes": client.post("translate", data=iter([b" " * 500_000] * 5)),  # of no stated length
        "50,000 characters": client.post("predict", json={"q": "a" * 50_001}),
        "10,000 hits": client.post("search", json={"q": ["a"] * 101, "documents": ["b"] * 100, "top": 100}),
        "20,000,000 bytes": client.upload("a.docx", bytes(20_000_001)),
        "5,000,000 bytes": client.upload("a.md", bytes(5_000_001)),
        "50,000,000 bytes": client.upload("a.docx", archive.getvalue()),
        "2,000,000 characters": client.upload("a.txt", "a" * 2_000_001),
    }
    for limit, answer in answers.items():
        assert answer.status_code == 413 and f"more than {limit}" in answer.json()["error"]
    with pytest.raises(HTTPError, match="413"):  # this client reads nothing until it has sent all
        LibreTranslateAPI(client.url).translate("a" * 9_000_000, "en", "de")
    assert client.metric("mlpt_batch_size_count") == before


def test_a_body_that_never_comes_is_given_up(client, monkeypatch):
    monkeypatch.setattr(limits, "ARRIVAL_SECONDS", 0.05)
    with socket.create_connection(("127.0.0.1", client.port)) as caller:
        caller.sendall(raw_request("kana")[:-5])
        assert caller.recv(12) == b"HTTP/1.1 408"


def test_a_full_queue_gives_429_and_long_requests_leave_room_for_short_ones(served_models, monkeypatch):
    monkeypatch.setattr("mlpt.serve.web.service._PLACES", {"short": 2, "long": 1})
    with serving(served_models) as client, ThreadPoolExecutor() as threads, held_up(served_models.batcher):
        long = "kana" + " " * limits.SHORT_CHARACTERS
        accepted = [threads.submit(Client(client.url).translate, long)]
        wait_until(lambda: client.in_progress("long") == 1)
        assert client.translate(long).status_code == 429 and client.get("ready").ok
        accepted += [threads.submit(Client(client.url).translate, "kana") for _ in range(2)]
        wait_until(lambda: client.in_progress() == 2)
        refused = client.translate("kana")
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert client.get("ready").status_code == 503 and client.get("health").ok
    assert all(future.result().ok for future in accepted)


def test_a_hang_up_and_a_failing_batch_cost_no_one_else_an_answer(client, served_models, monkeypatch, capsys):
    translate, batches = SentenceTranslator.__call__, []

    def failing(self, requests, count):
        batches.append([request.sentence for request in requests])
        if "sura" in batches[-1]:
            raise RuntimeError(requests)
        return translate(self, requests, count)

    wanted = client.translate("kana").json()
    monkeypatch.setattr(SentenceTranslator, "__call__", failing)
    with reporting(), ThreadPoolExecutor() as threads, held_up(served_models.batcher):
        with socket.create_connection(("127.0.0.1", client.port)) as caller:
            caller.sendall(raw_request("lori"))
            good, bad = (threads.submit(Client(client.url).translate, text) for text in ("kana", "sura"))
            wait_until(lambda: len(served_models.batcher._short) == 4)
        wait_until(lambda: any(job.caller.is_gone for job in served_models.batcher._short))
    assert good.result().json() == wanted and bad.result().status_code == 500 and sorted(batches[0]) == ["kana", "sura"]
    log = capsys.readouterr().err
    assert "RuntimeError" in log and "sura" not in log + bad.result().text and client.in_progress() == 0


@pytest.mark.slow
def test_sigterm_finishes_what_was_accepted_and_nothing_is_logged_or_kept(model_folders, tmp_path):
    text = "".join(f"Kana lori {number}.\n\n" for number in range(300))
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "start_new_session": True}
    with command(model_folders[0], **options) as (process, client), ThreadPoolExecutor() as threads:
        assert client.post("translate", params={"q": "Kana lori"} | ORDER).ok
        assert client.upload("Kana.docx", b"Kana lori" * 200_000).status_code == 400
        before = client.metric("mlpt_batch_size_count")
        accepted = threads.submit(Client(client.url).upload, "a.md", text, reply="file")
        wait_until(lambda: client.metric("mlpt_batch_size_count") > before)
        assert not accepted.done()
        os.killpg(process.pid, signal.SIGTERM)  # the whole group, as a scheduler does
        assert accepted.result().ok and accepted.result().text.count("\n\n") == 300
        output, log = process.communicate(timeout=60)
    assert (process.returncode, output, log) == (0, "", "")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
