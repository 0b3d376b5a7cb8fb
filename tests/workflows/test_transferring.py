"""One command fine-tunes on one language for each seed, and tests each model on all."""

import json
import random
import time

import pytest
import seqeval.metrics

import mlpt
from mlpt.cli.main import run
from mlpt.data.labelled.examples import read_tagged
from mlpt.training.run.folder import VALIDATION, read_records
from mlpt.workflows import transfer
from tests.data.helpers import write
from tests.training.jobs import DIGITS_RUN, NUMBERS, progress


@pytest.fixture
def names(tmp_path):
    """Each run of low digits is an entity."""
    for language in ("en", "de"):
        (tmp_path / "names" / language).mkdir(parents=True)
        for split, count in {"train": 200, "dev": 20, "test": 30}.items():
            dice, lines = random.Random(split), []
            for row in (dice.choices(range(10), k=8) for _ in range(count)):
                for before, digit in zip([9, *row], row, strict=False):
                    lines.append(
                        f"{NUMBERS[language][digit]} {'O' if digit > 3 else 'I-LOW' if before < 4 else 'B-LOW'}"
                    )
                lines.append("")
            write(tmp_path / "names" / language / f"{split}.txt", lines)
    return tmp_path / "names"


@pytest.mark.slow
def test_each_seeds_score_is_seqevals_for_the_model_with_the_best_f1(names, tmp_path, capfd):
    out, settings = tmp_path / "out", ["train.steps=40", "train.batch_tokens=400", "valid.every=10"]
    assert run([*map(str, ["transfer", DIGITS_RUN, "--tagging", names, "--seeds", 2, "--out", out]), *settings]) == 0
    assert "entity F1" in capfd.readouterr().out and (out / "report.html").exists()
    (row,) = json.loads((out / "results.json").read_text())["tagging"]

    def f1(seed, language, split):
        sentences = read_tagged(names / language / f"{split}.txt")
        found = mlpt.load(out / f"seed-{seed}").predict([" ".join(sentence.words) for sentence in sentences])
        gold = [list(sentence.tags) for sentence in sentences]
        return seqeval.metrics.f1_score(gold, [[word.label for word in words] for words in found])

    for language in ("en", "de"):
        assert row["languages"][language]["seeds"] == pytest.approx(
            [100 * f1(seed, language, "test") for seed in (1, 2)]
        )
    logs = [read_records(out / f"seed-{seed}" / VALIDATION) for seed in (1, 2)]
    assert max(record["f1/task"] for record in logs[0]) == pytest.approx(f1(1, "en", "dev"))
    assert row["languages"]["en"]["mean"] > 60 and logs[0][-1]["loss"] != logs[1][-1]["loss"]


@pytest.mark.slow
def test_each_seed_has_its_own_clock(names, tmp_path):
    began = time.monotonic()
    transfer(DIGITS_RUN, tmp_path / "out", tagging=names, seeds=2, settings=["train.minutes=0.05"])
    spent = [progress(tmp_path / f"out/seed-{seed}").seconds for seed in (1, 2)]
    assert min(spent) > 0 and sum(spent) < time.monotonic() - began


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classification": "other"}, "one task"),
        ({"languages": "fr"}, "No test file has 'fr'"),
        ({"train_language": "sw"}, "no training data in sw"),
        ({"settings": {"train.seed": 4}}, "Remove train.seed"),
    ],
)
def test_a_mistake_is_named_before_any_work(names, tmp_path, options, message):
    with pytest.raises(mlpt.UserError, match=message):
        transfer(DIGITS_RUN, tmp_path / "out", tagging=names, **options)
    with pytest.raises(mlpt.UserError, match="holds something else"):
        transfer(DIGITS_RUN, names, tagging=names)
    assert not (tmp_path / "out").exists()
