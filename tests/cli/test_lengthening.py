"""A translator is lengthened as the docs say, and then goes through every later command."""

import random
from pathlib import Path

import pytest

import mlpt
from mlpt.cli.main import run
from mlpt.interop.loading import load_model
from mlpt.support.errors import UserError
from mlpt.training.setup.opening import Job, open_job
from mlpt.workflows.preparing import inputs_from
from tests.interop.hub_models import save_hub_model, save_public_model
from tests.training.jobs import DIGITS_RUN, NUMBERS, launch, logged, write_numbers, zero_file

QUICK = "train.batch_tokens=3000", "train.lr=0.001", "train.log_every=1", "valid.sentences=4", "valid.bleu_sentences=2"


def command(*words, faults=None):
    return list(map(str, words)), faults or {}


def write_articles(folder):
    dice = random.Random(0)
    for number in range(20):
        (path := folder / ("even", "odd")[number % 2] / f"{number}.txt").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(" ".join(dice.choices(NUMBERS["en"], k=6)) + "\n" for _ in range(200)))
    return folder


@pytest.mark.slow
def test_a_lengthened_translator_keeps_its_skill_through_tuning_pruning_and_export(tmp_path):
    articles, long, tuned, pruned = write_articles(tmp_path / "articles"), *(tmp_path / name for name in "abc")
    english, german = write_numbers(tmp_path, "test", ["en", "de"], 30, seed=5)
    lengthen = "finetune", "--init", DIGITS_RUN, "--recipe", "long", "--mono", f"en={articles}", "--out", long, *QUICK
    lengthen += "train.steps=4", "objectives.long_mlm.length=1100", "valid.every=1"  # so it stops with a longer model
    launch(2, command(*lengthen, "--deepspeed_config", zero_file(tmp_path, 3), faults={"2": "SIGINT"}), expect=[130])
    output = launch(
        1,
        command(*lengthen),
        command("finetune", "--init", long, "--task", f"en={articles}", "--out", tmp_path / "task", "train.steps=1"),
        command("finetune", "--init", long, "--parallel", english, german, "--out", tuned, *QUICK, "train.steps=1"),
    ).output()
    assert "Resuming after step 2" in output and "will read 1,100 in one pass" in output
    assert logged(long, "loss/long_mlm")[-1] > 0 and logged(long, "loss/translation")[-1] > 0
    for words in (
        ("prune", tuned, "--parallel", english, german, "--amount", 0.02, "--no-recover", "--out", pruned),
        ("export", pruned, "--format", "ctranslate2", "--out", tmp_path / "export"),
    ):
        assert run(command(*words)[0]) == 0
    for folder in (long, tmp_path / "task", pruned):
        assert load_model(folder).whole().transformer.config.max_length == 1100

    def right(folder):
        outputs = mlpt.load(folder).translate(english.read_text().splitlines(), to="de", source="en")
        return sum(map(str.__eq__, outputs, german.read_text().splitlines()))

    assert min(right(long), right(tmp_path / "export")) >= 0.7 * right(DIGITS_RUN) > 10


def test_a_public_encoder_stays_an_encoder_and_one_with_learned_positions_is_refused(tmp_path):
    def opened(spec):
        inputs = inputs_from({"mono": [f"en={write_articles(tmp_path / 'articles')}"]})
        return open_job(Job(Path(spec.removeprefix("hf:")) / "run", inputs, "long", init=spec)).curriculum

    curriculum = opened(save_public_model(tmp_path / "modern", "modernbert")[0])
    config = curriculum.model_config(curriculum.config.train.steps)
    assert list(curriculum.objectives) == ["mlm", "long_mlm"] and config.max_length > 1000 and not config.decoder_layers
    with pytest.raises(UserError, match="cannot train: the model has a table"):
        opened(save_hub_model(tmp_path / "bert")[0])
