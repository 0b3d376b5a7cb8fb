"""What `--recipe auto` chooses from the data and the machine."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.config import config_from, recipe_values, setting_values
from mlpt.data.inputs import Inputs
from mlpt.data.store import Store
from mlpt.hardware import CARDS
from mlpt.text.vocabulary.training import default_size
from mlpt.training.planning.stand_in import with_stand_ins
from mlpt.training.setup import new_model
from mlpt.training.setup.new_model import most_pieces
from mlpt.training.setup.opening import Job, open_job
from mlpt.training.setup.resolving import suited_config
from mlpt.training.setup.speed import Speed
from mlpt.workflows import train
from tests.training.jobs import NUMBERS, write_numbers
from tests.training.test_clock import CORE, DIGITS

AUTO = recipe_values("auto", ["new_model"])


@pytest.fixture
def dictionaries(monkeypatch):
    """Ten digits are too few words to judge, so all but Italian's count as sound."""
    monkeypatch.setattr(new_model, "has_sound_dictionary", lambda _, *languages: "it" not in languages)


def of_size(tokens):
    """The digits, as if each shard had this many tokens on a side."""
    store = Store(DIGITS)
    store.shards = tuple(
        shard.model_copy(
            update={"columns": tuple(each.model_copy(update={"tokens": tokens}) for each in shard.columns)}
        )
        for shard in store.shards
    )
    return store


def chosen(tokens, minutes, speed=CORE, *settings):
    return suited_config(AUTO | {"train.minutes": minutes} | setting_values(settings), of_size(tokens), None, speed)


@pytest.mark.parametrize(
    "pairs, mono, objectives",
    [
        (["en de"], "", "translation"),
        (["en de"], "de", "translation backtranslation"),
        (["en de", "en sw"], "", "translation backtranslation adversarial contrastive"),
        (["en de sw"], "", "translation"),
        (["en de"], "sw", "translation word_by_word backtranslation contrastive"),
        (["en de"], "sw it", "mlm translation adversarial contrastive"),
        (["en de"], "sw fr es nl pl", "mlm translation adversarial contrastive"),
        ([], "en sw", "mlm"),
    ],
)
def test_the_objectives_follow_the_data(tmp_path, dictionaries, pairs, mono, objectives):
    files = [write_numbers(tmp_path, f"pairs{at}", each.split(), 40, at) for at, each in enumerate(pairs)]
    spelled = [(code, code if code in NUMBERS else "sw") for code in mono.split()]
    texts = [
        write_numbers(tmp_path, code, [like], 40, 9)[0].rename(tmp_path / f"text.{code}") for code, like in spelled
    ]
    inputs = Inputs(parallel=[[*map(str, each)] for each in files], mono=[*map(str, texts)])
    opened = open_job(Job(tmp_path / "run", inputs, "auto", speed=CORE))
    model = opened.description.config.model
    assert [*opened.curriculum.objectives] == objectives.split()
    assert opened.description.config.train.linked_pieces == bool(pairs)
    assert (model.positions, bool(model.decoder_layers)) == (("hybrid", True) if pairs else ("rotary", False))


@pytest.mark.parametrize(
    "setting, first, last",
    [
        ("objectives.backtranslation.start=0.3", "word_by_word", "backtranslation"),
        ("objectives.backtranslation.weight=0", "word_by_word", "word_by_word"),
        ("objectives.word_by_word.weight=0", "mlm", "mlm"),
        ("model.decoder_layers=0", "mlm", "mlm"),
    ],
)
def test_text_without_pairs_is_learned_all_through_the_run(data, tmp_path, dictionaries, setting, first, last):
    curriculum = open_job(Job(tmp_path, data, "auto", (setting,), speed=CORE)).curriculum
    lessons = [{*curriculum.weights(stage.start)} & {first, last} for stage in curriculum.stages]
    assert (lessons[0], lessons[-1]) == ({first}, {last}) and all(lessons)


@pytest.mark.slow
def test_two_texts_alone_give_a_translator_and_fine_tuning_rehearses_what_it_writes(tmp_path):
    texts = [*write_numbers(tmp_path, "one", ["en"], 60, 0), *write_numbers(tmp_path, "other", ["sw"], 60, 1)]
    settings = "objectives.word_by_word.weight=1", "train.steps=4", "model.width=16"
    train(tmp_path / "run", mono=texts, recipe="auto", settings=settings, in_process=True)
    inputs = Inputs(parallel=[[*map(str, write_numbers(tmp_path, "pairs", ["en", "de"], 40, 2))]])
    opened = open_job(Job(tmp_path / "tuned", inputs, "finetune", init=tmp_path / "run"))
    assert opened.parent.target_languages == ("en", "sw")
    assert opened.curriculum.target_languages(1) == {"en", "de", "sw"}


def test_what_it_says_it_chose_gives_the_same_plan_as_settings(tmp_path):
    opened = open_job(job := Job(tmp_path, DIGITS, "auto", speed=CORE))
    (said,) = (note.partition("mlpt chose ")[2][:-1].split() for note in opened.notes if "mlpt chose" in note)
    steps = f"train.steps={opened.description.config.train.steps}"
    again = open_job(replace(job, settings=(*said, steps))).description.config.flat()
    assert len(said) > 10 and again == opened.description.config.flat() | {"train.minutes": None}


def test_the_model_grows_with_the_time_the_machine_and_the_data():
    node = Speed.of_cards(CARDS["h100"], 8)
    cases = (10**6, 1), (10**6, 60), (10**10, 6000), (10**10, 600, node)
    widths = [chosen(*case).model.width for case in cases]
    assert widths == sorted({*widths}) and widths[-1] == 1024
    little = chosen(10**4, 600, node).model
    assert little.width <= 96 and little.dropout == 0.3


def test_a_short_run_gets_a_small_vocabulary_however_much_text_there_is():
    sizes = [default_size(10**10, 2, most_pieces(AUTO | {"train.minutes": minutes}, CORE)) for minutes in (5, 500)]
    assert sizes[0] <= 4000 < sizes[1] < default_size(10**10, 2, most_pieces(recipe_values("tiny"), CORE))


@given(
    st.sampled_from([10**2, 10**5, 10**9]),
    st.sampled_from([0.001, 3, 10**4]),
    st.sampled_from(["model.width=100", "model.width=320", "model.heads=6", "model.heads=16", "train.lr=0.5"]),
)
def test_a_setting_that_is_given_stays_and_the_others_suit_it(tokens, minutes, setting):
    config, (key, value) = chosen(tokens, minutes, CORE, setting), setting.split("=")
    assert str(config.flat()[key]) == value and config_from(config.flat()) == config
    assert config.train.steps >= 50 and config.train.batch_tokens >= 1024


def test_a_given_width_limits_the_vocabulary_as_a_chosen_one_does():
    assert most_pieces(AUTO | {"model.width": 128}, CORE) == most_pieces(AUTO, CORE) == 3072


def test_made_up_data_does_not_limit_a_model_that_is_planned_ahead(tmp_path):
    job = Job(tmp_path, None, "auto", ("train.minutes=6000",), speed=Speed.of_cards(CARDS["h100"], 8))
    with with_stand_ins(job, 2) as job:
        opened = open_job(job)
    assert opened.description.config.model.width == 1024 and len(opened.curriculum.vocabulary) > 30_000


@pytest.mark.slow
def test_a_dry_run_for_gpus_leaves_no_vocabulary_for_another_machine(tmp_path):
    pairs = write_numbers(tmp_path, "pairs", ["en", "de"], 40, 0)
    run = train(tmp_path / "run", parallel=pairs, recipe="auto", dry_run=True, gpus=1)
    assert run.forecast.rehearsal.fits and not (tmp_path / "run/data").exists()
