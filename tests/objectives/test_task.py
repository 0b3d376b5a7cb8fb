"""Training and validation read every labelled text as `predict` does, however long it is."""

import random

import numpy as np
import pytest
import torch

from mlpt.config import config_from, recipe_values
from mlpt.data.labelled.encoding import TaskData
from mlpt.inference.prediction import predict
from mlpt.model.stored import Model
from mlpt.objectives.task import LABELLED
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.validation import Validator
from tests.data.helpers import write
from tests.toy import toy_transformer, toy_vocabulary

MAX_LENGTH = 16
WORDS = "kani", "tura", "somaro", "xylophone", "mirosenalo"


def task_lines(unit, seed):
    dice = random.Random(seed)
    texts = [dice.choices(WORDS, k=dice.choice([2, 30])) for _ in range(40)]
    if unit == "words":
        return [line for words in texts for line in (*(f"{word} {dice.choice('XY')}" for word in words), "")]
    header, more = ("premise,hypothesis,label", ",tura kani") if unit == "pairs" else ("text,label", "")
    return [header, *(f"{' '.join(words)} {seed}{more},{dice.choice('XY')}" for words in texts)]


@pytest.fixture(params=["sentences", "pairs", "words"])
def job(request, tmp_path):
    suffix = "txt" if request.param == "words" else "csv"
    train, valid = ([write(tmp_path / f"{seed}.en.{suffix}", task_lines(request.param, seed))] for seed in (0, 1))
    task, vocabulary = TaskData.read(train, valid), toy_vocabulary(["en"])
    head = {"labels": task.labels, "label_unit": task.unit, "max_length": MAX_LENGTH}
    given = {f"model.{key}": value for key, value in head.items()} | {"objectives.task.weight": 1}
    config = config_from(recipe_values("tiny") | given | {"train.batch_tokens": 300})
    model = Model(toy_transformer(vocab_size=len(vocabulary), **head).eval(), vocabulary, ())
    torch.nn.init.normal_(model.transformer.label_head.weight)
    return task, Curriculum(config, task.store(tmp_path / "task", vocabulary), vocabulary), model


def test_every_text_is_drawn_once_in_an_epoch(job):
    task, curriculum, _ = job
    count, rows, cursors = len(task.examples["train", "en"]), [], curriculum.planner.first_cursors()
    for step in range(1, count):
        plan, cursors = curriculum.planner.plan(step, [LABELLED], cursors)
        rows += plan[LABELLED].rows.tolist()
    assert sorted(rows[:count]) == list(range(count))
    assert not [note for note in curriculum.notes if "skipped" in note]


def test_validation_scores_what_predict_answers(job):
    task, curriculum, model = job
    examples = task.examples["valid", "en"]
    texts = [("\t" if task.unit == "pairs" else " ").join(example.texts) for example in examples]
    answers = [answer for own in predict(model, texts, split_at_spaces=True) for answer in own]
    gold = [label for example in examples for label in example.labels]
    right = np.array([answer.label == label for answer, label in zip(answers, gold, strict=True)])
    sure = np.array([answer.probability for answer in answers])

    scores = Validator(curriculum, World(0, 1, torch.device("cpu"), None), lambda: None).run(model, 0).scores
    assert scores["accuracy/task"] == pytest.approx(right.mean())
    assert scores["loss/task"] == pytest.approx(-np.log(np.where(right, sure, 1 - sure)).mean(), rel=1e-4)
