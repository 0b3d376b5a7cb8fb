"""Each real client is given the test's own loopback address, since by default it would call a public server."""

import io
import json
from urllib.request import urlopen

import docx
import numpy as np
import openai
import pytest
from deep_translator import LibreTranslator
from hypothesis import given
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI
from prometheus_client.parser import text_string_to_metric_families

import mlpt
from mlpt.cli.main import run
from mlpt.serve.models import Models
from mlpt.workflows import export
from tests.interop.hub_models import save_hub_model, save_public_model
from tests.serve.servers import ORDER, serving

LINES = ["Kana lori. Mino sura!", "", "  tena 42 kiri", "Löno www.example.org mara"]
GERMAN = "Ein kleiner Hund läuft mit einem Ball über die grüne Wiese."
ENGLISH = "A small dog is running with a ball across the green meadow."


@pytest.fixture
def translate_command(model_folders, tmp_path):
    """What `mlpt translate` writes for a file."""

    def translate(name, data, *options, model=model_folders[0]):
        (tmp_path / name).write_bytes(data)
        words = ["translate", model, tmp_path / name, "--from", "en", "--to", "de", "--out", tmp_path / f"out-{name}"]
        assert run([*map(str, (*words, *options))]) == 0
        return (tmp_path / f"out-{name}").read_bytes()

    return translate


def test_the_real_clients_get_what_the_command_writes(client, translate_command):
    wanted = translate_command("text", "\n".join(LINES).encode()).decode().split("\n")[:-1]
    first = LibreTranslateAPI(client.url)
    second = LibreTranslator("en", "de", api_key="any", custom_url=client.url)
    assert first.url == second._base_url == client.url and len(set(wanted)) == 4
    assert first.translate("\n".join(LINES), "en", "de") == "\n".join(wanted)
    assert second.translate_batch(LINES) == wanted
    assert client.translate(LINES).json() == {"translatedText": wanted}
    assert client.translate("\r\n".join(LINES)).json() == {"translatedText": "\r\n".join(wanted)}
    unescaped = f"source=en&target=de&q={LINES[3]}".encode()  # as curl -d sends it
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert client.post("translate", data=unescaped, headers=form).json() == {"translatedText": wanted[3]}


def test_languages_are_those_of_all_models_and_are_detected(client):
    api = LibreTranslateAPI(client.url)
    assert api.languages() == [
        {"code": "ar", "name": "Arabic", "targets": ["ar", "en"]},
        {"code": "de", "name": "German", "targets": ["ar", "de", "en", "fr"]},
        {"code": "en", "name": "English", "targets": ["ar", "de", "en", "fr"]},
        {"code": "fr", "name": "French", "targets": ["de", "fr"]},
    ]
    assert [api.detect(text)[0]["language"] for text in (GERMAN, ENGLISH, "كلب صغير")] == ["de", "en", "ar"]
    assert api.detect(GERMAN)[0]["confidence"] > 90 and api.detect("12")[0]["confidence"] == 0
    found = client.translate([GERMAN, ENGLISH], source="auto").json()
    assert [each["language"] for each in found["detectedLanguage"]] == ["de", "en"]
    assert found["translatedText"] == [GERMAN, client.translate(ENGLISH).json()["translatedText"]]
    html = client.translate(f'<p class="the first of these">{GERMAN}</p>', source="auto", format="html").json()
    assert html["detectedLanguage"]["language"] == "de"
    refused = client.translate("Un perro pequeño corre con una pelota por el prado verde de la ciudad.", source="auto")
    assert refused.status_code == 400 and "Spanish" in refused.json()["error"]


def test_the_model_that_has_the_languages_answers(client, model_folders):
    wanted = mlpt.load(model_folders[1]).translations("kana lori", "ar", source="de")[0].text
    assert client.translate("kana lori", source="deu", target="ar").json()["translatedText"] == wanted


def test_details_alternatives_glossary_and_pivot_are_the_commands(client, translate_command, tmp_path):
    (tmp_path / "terms.tsv").write_text("en\tde\nlori\tLastwagen\n")
    options = "--json", "--n-best", 3, "--glossary", tmp_path / "terms.tsv", "--pivot", "fr"
    wanted = json.loads(translate_command("text", LINES[0].encode(), *options))
    fields = {"details": True, "alternatives": 2, "glossary": {"lori": "Lastwagen"}, "pivot": "fr"}
    found = client.translate(LINES[0], **fields).json()
    assert "Lastwagen" in found["translatedText"] == wanted["text"] and found["flags"] == wanted["flags"] != []
    assert found["alternatives"] == [each["text"] for each in wanted.get("alternatives", [])]
    assert found["confidence"] == pytest.approx(np.exp(wanted["score"]), abs=1e-3)
    assert [each["text"] for each in found["sentences"]] == [each["text"] for each in wanted["sentences"]]
    as_form = {"q": LINES[0]} | ORDER | fields | {"glossary": json.dumps(fields["glossary"])}
    assert client.post("translate", data=as_form).json() == found
    assert 1 <= len(client.translate("kana", alternatives=10).json()["alternatives"]) <= 3


def test_html_is_translated_as_its_file_would_be(client, translate_command):
    html = '<p>Kana <a href="/ö">lori</a> mino.</p><code>sura</code>'
    wanted = translate_command("page.html", html.encode()).decode()
    assert client.translate(html, format="html").json()["translatedText"] == wanted != html
    named = '<meta charset="latin1">'
    assert client.translate(named + html, format="html").json()["translatedText"] == named + wanted


def word_file():
    document, saved = docx.Document(), io.BytesIO()
    document.add_paragraph("Kana lori ").add_run("mino").bold = True
    document.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "column"),
    [
        ("notes.md", b"# Kana\n\nLori **mino** sura.\n", None),
        ("notes.txt", b"Kana lori.\n\nMino sura.\n", None),
        ("table.csv", b"id;words\n1;kana lori\n", "words"),
        pytest.param("letter.docx", word_file(), None, id="docx"),
    ],
)
def test_a_file_comes_back_as_the_command_writes_it(client, translate_command, name, data, column):
    wanted = translate_command(name, data, *(["--column", column] if column else []))
    download = client.get(client.upload(name, data, column=column).json()["translatedFileUrl"])
    assert download.content == wanted != data and name.replace(".", ".de.") in download.headers["content-disposition"]
    assert client.upload(name, data, column=column, reply="file").content == wanted


def test_a_files_link_needs_no_state_and_stays_out_of_a_proxys_log(client, served_models):
    found = client.upload("a.md", ENGLISH, source="auto", details=True).json()
    assert found["detectedLanguage"]["language"] == "en" and found["sentences"]
    with serving(served_models) as replica:
        data = replica.get(found["translatedFileUrl"].removeprefix(client.url)).content
    link = client.upload("a.md", ENGLISH, headers={"x-forwarded-for": "192.0.2.1"}).json()["translatedFileUrl"]
    assert link.startswith("data:") and urlopen(link).read() == data


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"q": ""}, "Invalid request: missing q parameter"),
        ({"source": None}, "Invalid request: missing source parameter"),
        ({"target": "ja"}, "ja is not supported"),
        ({"source": "Klingon"}, "Klingon is not supported"),
        ({"source": "fr", "target": "ar"}, "Arabic (ar) is not available as a target language from French (fr)"),
        ({"format": "pdf"}, "bad format parameter"),
        ({"q": [1]}, "bad q parameter"),
        ({"q": "\ud800"}, "Invalid JSON format"),
        ({"glossary": {"a": ""}}, "needs both"),
        ({"glossary": "{"}, "bad glossary parameter"),
        ({"model": "third"}, "Choose from: first, second."),
    ],
)
def test_a_mistake_gets_400_and_its_reason(client, fields, message):
    answer = client.post("translate", json={"q": "kana"} | ORDER | fields)
    assert answer.status_code == 400 and message in answer.json()["error"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.pdf", b"%PDF", "file format not supported"),
        ("a.md", b"", "empty file"),
        ("a.docx", b"PK", "Cannot read a.docx"),
        ("a.txt", b"\xe4", "Save the file as UTF-8"),
        ("a.csv", b"id,words\n1,kana\n", "name the column to translate."),
    ],
)
def test_a_bad_file_gets_400_and_its_reason(client, name, data, message):
    answer = client.upload(name, data)
    assert answer.status_code == 400 and message in answer.json()["error"]


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=8) | st.sampled_from(["auto", "html", "de", "<b>", "en-x-a", "und"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
NAMES = "q", "source", "target", "format", "alternatives", "glossary", "pivot", "model", "input", "language", "file"


@given(
    st.sampled_from(["translate", "detect", "predict", "search", "v1/embeddings", "translate_file"]),
    st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=2) | st.binary(max_size=30),
    st.sampled_from(["application/json", "application/x-www-form-urlencoded", "multipart/form-data; boundary=a"]),
)
def test_no_request_makes_the_server_fail(client, path, given, kind):
    if isinstance(given, bytes):
        answer = client.post(path, data=given, headers={"content-type": kind})
    else:
        answer = client.post(path, json={"q": "kana", "input": "kana"} | ORDER | given)
    assert answer.status_code == 200 or (answer.status_code == 400 and answer.json()["error"])


def test_vectors_and_labels_are_the_models(client, model_folders):
    model, api = mlpt.load(model_folders[1]), openai.OpenAI(base_url=f"{client.url}v1", api_key="any", max_retries=0)
    assert str(api.base_url).startswith(client.url) and [each.id for each in api.models.list()] == ["first", "second"]
    for options in ({}, {"encoding_format": "float"}):
        found = api.embeddings.create(model="second", input=LINES, **options)
        np.testing.assert_allclose([each.embedding for each in found.data], model.embed(LINES), atol=1e-5)
    assert found.usage.total_tokens > 4
    for fields, message in (({"model": "other"}, "first, second"), ({"model": "first", "dimensions": 5}, "32 dim")):
        with pytest.raises(openai.BadRequestError, match=message):
            api.embeddings.create(input="kana", **fields)
    (label,), none = client.post("predict", json={"q": LINES[:2]}).json()["predictions"]
    assert label == pytest.approx(vars(model.predict(LINES[0])[0])) and none == []


@pytest.mark.slow
def test_exports_and_public_models_are_served_too(model_folders, translate_command, tmp_path):
    export(model_folders[0], tmp_path / "int8", int8=True)
    specs = {
        "int8": tmp_path / "int8",
        "nllb": save_public_model(tmp_path / "nllb", "nllb", max_position_embeddings=16)[0],
        "madlad": save_public_model(tmp_path / "madlad", "madlad")[0],
        "bert": save_hub_model(tmp_path / "bert")[0],
    }
    with serving(Models(list(map(str, specs.values())))) as client:
        for name in ("int8", "nllb"):
            wanted = translate_command(name + ".txt", b"kana lori", model=specs[name]).decode()
            assert client.translate("kana lori\n", model=name).json()["translatedText"] == wanted
        assert client.translate("kana", source="xog", model="madlad").ok  # it reads any language
        (found,) = client.post("v1/embeddings", json={"input": "kana", "model": "bert"}).json()["data"]
        assert found["embedding"] == mlpt.load(specs["bert"]).embed("kana").tolist()
        assert "missing language" in client.post("v1/embeddings", json={"input": "kana", "model": "nllb"}).text
        assert client.post("v1/embeddings", json={"input": "kana", "model": "nllb", "language": "de"}).ok


def test_operators_get_health_metrics_and_a_description(client):
    counter = 'mlpt_requests_total{route="/translate",status="200"}'
    before = client.metric(counter)
    assert client.translate("kana").ok and client.get("health").ok and client.get("ready").ok
    assert client.metric(counter) == before + 1
    assert {"mlpt_batch_size", "mlpt_request_seconds"} < {
        family.name for family in text_string_to_metric_families(client.get("metrics").text)
    }
    body = client.get("openapi.json").json()["paths"]["/translate"]["post"]["requestBody"]["content"]
    assert body["application/json"]["schema"]["required"] == ["q", "source", "target"]
    assert client.get("nothing").json() == {"error": "Not Found"}


def test_long_texts_are_embedded_and_searched_whole(client, model_folders):
    model, long = mlpt.load(model_folders[0]), " ".join(f"Kana lori {at} mino." for at in range(1200))
    texts, query = ["Tena kiri.", long], "Kana lori 1199 mino."
    found = client.post("v1/embeddings", json={"input": texts, "model": "first"}).json()["data"]
    np.testing.assert_allclose([each["embedding"] for each in found], model.embed(texts), atol=1e-5)
    texts[1] = long[-500:]
    best, other = client.post("search", json={"q": query, "documents": texts}).json()["hits"]
    assert best == {"document": 1, "score": pytest.approx(1), "text": query, "line": 0}
    assert other["score"] == pytest.approx(model.search(query, texts)[1].score, abs=1e-5)
    for fields in ({"q": [], "documents": texts}, {"q": query, "documents": []}, {"q": query, "documents": [" "]}):
        assert client.post("search", json=fields).status_code == 400
