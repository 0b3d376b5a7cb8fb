"""The workflows as a notebook meets them."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import mlpt
from mlpt.cli.main import run
from mlpt.data.store import Store
from mlpt.interop.loading import load_model
from mlpt.training.run.checkpoints import stored_checkpoints
from mlpt.workflows import describe, evaluate, export, prepare, prune, train
from mlpt.workflows.calls import as_typed
from tests.training.jobs import DIGITS_RUN, SMALL, write_numbers


@pytest.fixture
def pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_numbers(tmp_path, "a", ["en", "de"], 300, 0)


def state_of_process():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)]
    return handlers, dict(os.environ), torch.get_rng_state().tolist(), torch.distributed.is_initialized()


@pytest.mark.slow
def test_the_whole_chain_is_silent_and_leaves_the_process_as_it_was(pairs, capfd):
    before = state_of_process()
    data = prepare("data", parallel=pairs, vocab_size=300)
    assert (
        data.languages == ["de", "en"]
        and data.examples + data.valid_examples == describe(data)["examples"] + (describe(data)["valid_examples"])
    )
    with ThreadPoolExecutor() as thread:
        first = thread.submit(train, "first", data=data, recipe="tiny-mt", settings=SMALL).result()
    assert [record["step"] for record in first.metrics] == [1, 2, 3]

    settings = {"train.steps": 2, "train.lr": 1e-5, "train.batch_tokens": 300, "valid.bleu_sentences": 4}
    tuned = train("tuned", init=DIGITS_RUN, parallel=["a.en", "a.de"], settings=settings)
    assert tuned.validations[-1]["step"] == 2 and describe(tuned)["init"] == str(DIGITS_RUN)
    assert state_of_process() == before

    results = evaluate([first, tuned], "report", parallel=pairs, directions="en-de", only="translation", limit=20)
    untrained, trained = (row.scores["bleu"].value for row in results.translation)
    assert untrained < 10 and trained > 90 and results == type(results).read(first.folder.parent / "report")

    small = prune(tuned, "small", amount=0.05, remove="units", parallel=pairs, settings=settings)
    assert small.after.facts["parameters"] == describe(small)["parameters"] <= 0.95 * small.before.facts["parameters"]
    exported = export(small, "exported")
    assert mlpt.load(exported).translate("one two three four", "de") == "eins zwei drei vier"
    assert capfd.readouterr() == ("", "")
    assert state_of_process()[:2] == before[:2]


def test_messages_show_only_for_the_call_that_asks(pairs, capfd):
    options = {"parallel": pairs, "amount": 0.05, "recover": False}
    prune(DIGITS_RUN, "loud", verbose=True, **options)
    assert "The model is in loud" in capfd.readouterr().err
    prune(DIGITS_RUN, "quiet", **options)
    assert capfd.readouterr() == ("", "")


def test_a_call_gives_what_its_command_gives(pairs, capsys):
    results = evaluate(DIGITS_RUN, parallel=pairs, limit=10, beam=1)
    assert sorted(os.listdir()) == ["a.de", "a.en"]  # noqa: PTH208
    words = "--parallel a.en a.de --limit 10 --beam 1 --out report --json"
    assert run(["evaluate", str(DIGITS_RUN), *words.replace("a.", f"{pairs[0].parent}/a.").split()]) == 0
    assert capsys.readouterr().out == results.model_dump_json() + "\n"


def test_files_may_be_one_corpus_or_several(pairs, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    more = write_numbers(tmp_path, "b", ["en", "sw"], 50, 1)
    assert prepare("~/one", mono="~/a.en", vocab=DIGITS_RUN).languages == ["en"]
    assert prepare("two", parallel=[pairs, more], vocab=tmp_path / "one").languages == ["de", "en", "sw"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: prepare("x/y", parallel=["a.en", "b.de"]), "b.de does not exist"),
        (lambda: prepare("x/y", manifest="list.yaml"), "list.yaml: No such file"),
        (lambda: prepare("x/y", paralel=["a.en", "a.de"]), "no keyword paralel. Did you mean parallel?"),
        (lambda: prepare("x/y", mono=3), "mono=3: Input should be a path"),
        (lambda: prepare(None, mono="a.en"), "out=None"),
        (lambda: prepare("x/y", "a.en"), "give 'a.en' with its keyword"),
        (lambda: train(mono="a.en"), "out is required"),
        (lambda: train("x/y"), "Give either --data"),
        (lambda: train("x/y", mono="a.en", card="h10"), "Did you mean h100?"),
        (lambda: train("x/y", mono="a.en", settings={"train.stepz": 1}), "Did you mean train.steps?"),
        (lambda: evaluate(DIGITS_RUN, "x/y", mono="a.en", only="prob"), "Did you mean probe?"),
        (lambda: evaluate(DIGITS_RUN, "x/y", mono="a.en", beam=0), "beam=0"),
        (lambda: evaluate([], "x/y", mono="a.en"), "no model"),
        (lambda: evaluate("absent", "x/y", mono="a.en"), "absent"),
        (lambda: prune(DIGITS_RUN, "x/y", mono="a.en", amount=0.1, remove="head"), "'heads', 'units' or 'layers'"),
        (lambda: export(DIGITS_RUN, "x/y", format="onnx"), "'ctranslate2' or 'transformers'"),
    ],
)
def test_a_mistake_is_a_user_error_and_leaves_nothing(pairs, tmp_path, capfd, call, message):
    with pytest.raises(mlpt.UserError) as raised:
        call()
    assert message in str(raised.value)
    assert {*tmp_path.iterdir()} == {*pairs} and capfd.readouterr() == ("", "")


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_training_saves_when_its_caller_is_interrupted_or_killed(pairs, tmp_path, ending):
    settings = [*SMALL, "train.steps=100000"]
    (script := tmp_path / "script.py").write_text(f"""
import signal, mlpt
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    mlpt.workflows.train("run", mono="a.en", settings={settings}, verbose=True)
except KeyboardInterrupt:
    print(signal.getsignal(signal.SIGINT).__name__)
""")
    with subprocess.Popen(
        [sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as caller:
        next(line for line in caller.stderr if line.startswith("step "))
        caller.send_signal(ending)
        output, messages = caller.communicate()
    if ending == signal.SIGINT:
        assert output == "default_int_handler\n" and "SIGINT: saved at step" in messages
    deadline = time.monotonic() + 60
    while not stored_checkpoints(tmp_path / "run/checkpoints") and time.monotonic() < deadline:
        time.sleep(0.1)
    (checkpoint,) = stored_checkpoints(tmp_path / "run/checkpoints")
    assert checkpoint.name < "step-00000500"


@pytest.mark.slow
def test_a_script_without_a_main_guard_gets_a_forecast(pairs, tmp_path):
    call = f"mlpt.workflows.train('run', mono='a.en', settings={SMALL}, dry_run=True, card='t4', gpus=1)"
    (script := tmp_path / "script.py").write_text(f"import mlpt\nprint({call}.forecast.rehearsal.precision)")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("fp16\n", "")


def test_importing_mlpt_and_preparing_need_no_torch():
    check = "import sys, mlpt; assert 'mlpt.workflows' not in sys.modules; mlpt.workflows.prepare.__doc__"
    subprocess.run([sys.executable, "-c", f"{check}; assert 'torch' not in sys.modules"], check=True)


def test_settings_may_be_nested_as_in_a_recipe():
    assert as_typed({"train": {"steps": 2, "freeze": ["a"]}, "valid.every": 3}) == (
        "train.steps=2",
        'train.freeze=["a"]',
        "valid.every=3",
    )


@pytest.mark.parametrize("model", ["v1/run", "v1/run/model", "export-v1"])
def test_any_model_lends_its_vocabulary(tmp_path, model):
    (text := tmp_path / "text.en").write_text("\n".join(f"{number} one two" for number in range(30)))
    lent = prepare(tmp_path / "data", mono=text, vocab=DIGITS_RUN.parents[1] / model, fixed_vocab=True)
    assert Store(lent.folder).vocabulary.pieces == load_model(DIGITS_RUN).whole().vocabulary.pieces
