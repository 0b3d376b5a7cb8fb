"""What a job would train on, and what it refuses, before any rank starts."""

import shutil
import sys

import pytest

from mlpt.cli.main import run
from mlpt.config import RECIPES
from mlpt.data.batching.streams import PAIRS
from mlpt.data.inputs import Inputs
from mlpt.data.labelled.encoding import TaskData
from mlpt.data.store import Store
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.training.job import tuned_process
from mlpt.training.run.folder import check_continues
from mlpt.training.setup.opening import Job, open_job
from mlpt.training.setup.speed import Speed
from tests.toy import toy_transformer
from tests.training.jobs import DIGITS_RUN, write_numbers

PARENTS_DATA = DIGITS_RUN.parent / "data"


def inputs(folder, languages, **others):
    return Inputs(parallel=[list(map(str, write_numbers(folder, "own", languages, 50, seed=9)))], **others)


def test_test_sentences_are_not_replayed(tmp_path):
    texts = [row["de"] for row in Store(PARENTS_DATA).examples("train") if "de" in row]
    (tmp_path / "test.de").write_text("\n".join(texts[::2]))
    data = inputs(tmp_path, ["en", "sw"], test=[[str(tmp_path / "test.de")]])
    curriculum = open_job(Job(tmp_path / "run", data, "finetune", init=DIGITS_RUN, replay=(PARENTS_DATA,))).curriculum
    cursors, seen = curriculum.planner.first_cursors(), set()
    for step in range(1, 20):
        plan, cursors = curriculum.planner.plan(step, [PAIRS], cursors)
        for shard, cells in zip(plan[PAIRS].shards, plan[PAIRS].cells, strict=True):
            seen |= {curriculum.vocabulary.decode(curriculum.store.cell(shard, cell).tolist()) for cell in cells}
    assert not seen & {*texts[::2]} and len(seen & {*texts[1::2]}) > 250


@pytest.mark.slow
def test_a_dry_run_that_generates_replay_leaves_the_folder_usable(tmp_path):
    pairs = write_numbers(tmp_path, "own", ["en", "sw"], 50, seed=9)
    alone = shutil.copytree(DIGITS_RUN / "model", tmp_path / "alone")
    words = "finetune", "--init", alone, "--parallel", *pairs, "--out", tmp_path / "run", "--dry-run"
    assert [run(list(map(str, words))) for _ in range(2)] == [0, 0]
    assert any((tmp_path / "run/replay").iterdir())


def test_text_that_no_objective_would_read_is_refused(tmp_path):
    data = Inputs(mono=list(map(str, write_numbers(tmp_path, "text", ["sw"], 50, seed=9))))
    with pytest.raises(UserError, match="No objective reads your text in sw"):
        open_job(Job(tmp_path / "run", data, "finetune", init=DIGITS_RUN, replay=(PARENTS_DATA,)))


def test_a_teacher_must_write_the_targets(tmp_path):
    english, german = write_numbers(tmp_path, "own", ["en", "de"], 50, seed=9)
    with pytest.raises(UserError, match="teacher cannot write fr"):
        open_job(
            Job(tmp_path / "run", Inputs(parallel=[[str(english), f"fr={german}"]]), "tiny-mt", teacher=DIGITS_RUN)
        )


def test_translated_task_files_hold_out_the_same_rows_and_none_of_them_trains(tmp_path):
    for code in ("en", "de"):
        (tmp_path / f"{code}.csv").write_text(
            "text,label\n" + "".join(f"{code} {row % 95},{row % 2}\n" for row in range(100))
        )
    examples = TaskData.read([f"{code}={tmp_path / code}.csv" for code in ("en", "de")], []).examples
    rows = {key: {each.texts[0].split()[1] for each in found} for key, found in examples.items()}
    assert rows["valid", "en"] == rows["valid", "de"] and len(rows["valid", "en"]) == 10
    assert not rows["valid", "en"] & (rows["train", "en"] | rows["train", "de"])


def test_a_default_run_passes_over_its_pairs_often_in_spite_of_replay(tmp_path):
    def opened(name, *settings, **others):
        data = Inputs(parallel=[list(map(str, write_numbers(tmp_path, "own", ["en", "sw"], 3000, seed=9)))], **others)
        return open_job(Job(tmp_path / name, data, "finetune", settings, DIGITS_RUN, replay=(PARENTS_DATA,))).curriculum

    alone = opened("alone", "sampling.max_passes=null")  # a real parent's data is larger than its child's
    pairs, train = alone.streams[PAIRS], alone.config.train
    own_share = alone.planner.token_shares(PAIRS, 1, [PAIRS])[~pairs.replayed].sum()
    own_tokens = (pairs.rows * pairs.tokens_per_row)[~pairs.replayed].sum()
    assert own_share == pytest.approx(0.33)
    assert own_share * train.steps * train.batch_tokens / own_tokens > 10  # passes in each direction
    with_text = opened("text", mono=list(map(str, write_numbers(tmp_path, "text", ["sw"], 50, seed=3))))
    assert (with_text.config.sampling.replay_share, with_text.config.train.steps) == (0.8, train.steps)
    assert not opened("plain", "sampling.replay_share=0").streams[PAIRS].replayed.any()


def test_a_run_keeps_the_related_language_that_it_began_with(tmp_path):
    english, german = write_numbers(tmp_path, "own", ["en", "de"], 50, seed=9)
    data, out = Inputs(parallel=[[str(english), f"nl={german}"]]), tmp_path / "run"

    def described(like):
        return open_job(Job(out, data, "finetune", ("sampling.replay_share=0",), DIGITS_RUN, like=like)).description

    described("de").write(out)
    (out / "checkpoints/step-00000001").mkdir(parents=True)
    assert check_continues(out, described("deu")) == []
    with pytest.raises(UserError, match="started with --like de"):
        check_continues(out, described("sw"))
    (out / "run.json").write_text(described("de").model_dump_json(exclude={"like"}))  # as 0.1.0 wrote it
    assert check_continues(out, described("de")) == []


@pytest.fixture
def encoder(tmp_path):
    vocabulary = Store(PARENTS_DATA).vocabulary
    Model(toy_transformer(vocab_size=len(vocabulary), decoder_layers=0), vocabulary).save(tmp_path / "encoder")
    return tmp_path / "encoder"


def settled(tmp_path, recipe, **options):
    if "\n" in recipe:
        (tmp_path / "mine.yaml").write_text(recipe)
        recipe = str(tmp_path / "mine.yaml")
    return open_job(Job(tmp_path / "run", PARENTS_DATA, recipe, speed=Speed(80e9, 70), **options)).description.config


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPES.glob("*.yaml")))
def test_a_recipe_means_the_same_under_any_name(tmp_path, encoder, name):
    for models in ({"init": DIGITS_RUN}, {"init": encoder, "teacher": encoder}):
        outcomes = []
        for recipe in (name, f"extends: {name}\n", (RECIPES / f"{name}.yaml").read_text()):
            try:
                outcomes.append(settled(tmp_path, recipe, **models))
            except UserError as error:
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_recipe_has_values_of_its_own_for_a_parent_and_for_an_encoder_as_teacher(tmp_path, encoder):
    assert settled(tmp_path, "extends: tiny\n").train.lr == 0.014
    assert settled(tmp_path, "extends: tiny\n", init=DIGITS_RUN).train.lr == round(0.5 / 32, 5)
    assert settled(tmp_path, "extends: tiny\ntrain: {lr: 0.001}", init=DIGITS_RUN).train.lr == 0.001
    for teacher, weight in ((encoder, 0), (DIGITS_RUN, 0.5)):
        config = settled(tmp_path, "extends: recover\n", init=DIGITS_RUN, teacher=teacher)
        assert config.objectives.translation.weight == weight


def test_flags_turn_their_part_on_and_leave_the_weights_that_a_recipe_sets(tmp_path):
    (tmp_path / "task.en.csv").write_text("text,label\n" + "".join(f"one {row},{row % 2}\n" for row in range(20)))
    task = TaskData.read([str(tmp_path / "task.en.csv")], [])
    flags = {"init": DIGITS_RUN, "teacher": DIGITS_RUN, "task": task, "replay": (PARENTS_DATA,)}
    own = "objectives: {distillation: {weight: 0.25}, task: {weight: 3}}\nsampling: {replay_share: 0.1}"
    for lines, wanted in (("", (1, 1, 0.8)), (own, (0.25, 3, 0.1))):
        config = settled(tmp_path, f"extends: tiny-mt\n{lines}", **flags)
        weights = config.objectives.distillation.weight, config.objectives.task.weight
        assert (*weights, config.sampling.replay_share) == wanted


def test_tiny_numbers_count_as_zero_only_while_a_job_trains():
    with pytest.raises(UserError), tuned_process():
        assert sys.float_info.min / 2 == 0
        raise UserError("The job failed.")
    assert sys.float_info.min / 2 > 0
