"""Training and validation read every labelled text as `predict` does, however long it is."""

import random
from itertools import product

import pytest
import seqeval.metrics
import torch

from mlpt.config import config_from, recipe_values
from mlpt.data.labelled.encoding import TaskData, encoded
from mlpt.inference.prediction import label_logits, labels_of, predict
from mlpt.model.stored import Model
from mlpt.objectives.mixture import Mixture
from mlpt.objectives.task import LABELLED
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.validation import Validator
from tests.data.helpers import write
from tests.toy import toy_transformer, toy_vocabulary

MAX_LENGTH = 16
WORDS = "kani", "tura", "somaro", "xylophone", "mirosenalo"
WORLD = World(0, 1, torch.device("cpu"), None)
TAGS = "O", "B-X", "I-X", "B-Y"


def task_lines(unit, seed):
    dice = random.Random(seed)
    texts = [dice.choices(WORDS, k=dice.choice([2, 30])) for _ in range(40)]
    if unit == "words":
        return [line for words in texts for line in (*(f"{word}\t{dice.choice(TAGS)}" for word in words), "")]
    header, more = ("premise,hypothesis,label", ",tura kani") if unit == "pairs" else ("text,label", "")
    return [header, *(f"{' '.join(words)} {seed}{more},{dice.choice('XY')}" for words in texts)]


@pytest.fixture(params=product(["sentences", "pairs", "words"], ["mean", "first"]), ids="-".join)
def job(request, tmp_path):
    unit, pooling = request.param
    suffix = "txt" if unit == "words" else "csv"
    train, valid = ([write(tmp_path / f"{seed}.en.{suffix}", task_lines(unit, seed))] for seed in (0, 1))
    task, vocabulary = TaskData.read(train, valid), toy_vocabulary(["en"])
    head = {"labels": task.labels, "label_unit": unit, "label_pooling": pooling, "max_length": MAX_LENGTH}
    given = {f"model.{key}": value for key, value in head.items()} | {"objectives.task.weight": 1}
    config = config_from(recipe_values("tiny") | given | {"train.batch_tokens": 300, "valid.metric": "task"})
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


def test_validation_scores_what_predict_answers_and_chooses_by_that(job):
    task, curriculum, model = job
    examples = task.examples["valid", "en"]
    texts = [("\t" if task.unit == "pairs" else " ").join(example.texts) for example in examples]
    predicted = [[answer.label for answer in own] for own in predict(model, texts, split_at_spaces=True)]
    gold = [list(example.labels) for example in examples]
    assert predicted == labels_of(model, examples)

    validator = Validator(curriculum, WORLD, lambda: None)
    assert sorted(zip(*validator.labels(model), strict=True)) == sorted(zip(predicted, gold, strict=True))
    validation, score = validator.run(model, 1), seqeval.metrics.accuracy_score(gold, predicted)
    assert validation.scores["accuracy/task"] == pytest.approx(score)
    if task.unit == "words":
        assert validation.scores["f1/task"] == pytest.approx(score := seqeval.metrics.f1_score(gold, predicted))
    assert score > 0 and validation.criterion == pytest.approx(-score, abs=1e-4)


def test_training_reads_what_predict_does(job):
    task, curriculum, model = job
    update, _ = curriculum.update(1, curriculum.planner.first_cursors(), WORLD)
    examples = [task.examples["train", "en"][row] for row in update.plan[LABELLED].rows]
    texts, labels = encoded(examples, model.vocabulary), [label for each in examples for label in each.labels]
    assert max(len(text.ids) for text in texts) > 2 * MAX_LENGTH
    if task.unit == "words":  # each piece is trained, as if it were a word
        goes_on = {"B-X": "I-X"} if model.transformer.config.label_pooling == "first" else {}
        words = zip(labels, (length for text in texts for length in text.lengths), strict=True)
        labels = [goes_on.get(tag, tag) if place else tag for tag, length in words for place in range(length)]
        texts = [text._replace(lengths=[1] * len(text.ids)) for text in texts]
    wanted = torch.tensor([*map(task.labels.index, labels)])
    loss = Mixture(model.transformer, curriculum.objectives, WORLD.sum)(update, 0)
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(label_logits(model, texts), wanted))
