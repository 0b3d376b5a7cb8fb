"""What a job will need on given GPUs, found by a rehearsal."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from mlpt.data.inputs import Inputs
from mlpt.hardware import Hardware
from mlpt.support.errors import UserError
from mlpt.training.curriculum import Curriculum
from mlpt.training.planning.corpus_size import CorpusSize, corpus_size
from mlpt.training.planning.estimate import SHARE_OF_PEAK, Estimate, estimate
from mlpt.training.planning.rehearsal import Rehearsal, rehearse
from mlpt.training.planning.stand_in import with_stand_ins
from mlpt.training.run.folder import check_continues, check_is_free, has_begun
from mlpt.training.setup.new_model import is_designed
from mlpt.training.setup.opening import open_job
from mlpt.training.setup.request import Job, asked_values
from mlpt.training.setup.speed import Speed
from mlpt.workflows.apart import apart

_ASSUMED_LANGUAGES = 100


@dataclass(frozen=True)
class Forecast:
    card: Hardware
    gpus: int
    gpu_hours: float
    run_bytes: int
    rehearsal: Rehearsal
    cost: Estimate = field(repr=False)
    curriculum: Curriculum = field(repr=False)
    notes: list[str]
    corpus: CorpusSize | None


def forecast_of(job: Job, card: Hardware, gpus: int, in_process: bool, corpus: CorpusSize | None = None) -> Forecast:
    """Check the job as its start would, prepare its raw inputs, and rehearse it."""
    with torch.random.fork_rng(devices=[]):
        opened = open_job(replace(job, speed=_speed(card, gpus)))
    notes = [*opened.notes, *check_continues(job.out, opened.description)]
    cost, curriculum = estimate(opened.curriculum), opened.curriculum
    minutes = curriculum.config.train.minutes
    gpu_hours = gpus * minutes / 60 if minutes else cost.flops / (SHARE_OF_PEAK * card.peak_flops) / 3600
    # One more checkpoint stands while the newest is written.
    run_bytes = (curriculum.config.train.keep_checkpoints + 1) * cost.checkpoint_bytes + 4 * cost.parameters
    # A rehearsal imports the main module anew, which a user's script may not be written for.
    rehearsal = partial(rehearse, opened.job, card, gpus)
    found = rehearsal() if in_process else apart(rehearsal)
    return Forecast(card, gpus, gpu_hours, run_bytes, found, cost, curriculum, notes, corpus)


def _speed(card: Hardware, gpus: int) -> Speed:
    if gpus < 1:
        raise UserError("--gpus must be at least 1.")
    return Speed.of_cards(card, gpus)


def dry_run_of(job: Job, card: Hardware, gpus: int, in_process: bool) -> Forecast:
    """It leaves prepared files for the real run, unless their vocabulary was chosen for the speed of these GPUs."""
    is_open = isinstance(job.data, Inputs) and not (job.init or job.teacher or job.vocab_size or has_begun(job.out))
    if not (is_open and is_designed(asked_values(job, None, None, None))):
        return forecast_of(job, card, gpus, in_process)
    check_is_free(job.out)
    with TemporaryDirectory() as scratch:
        return forecast_of(replace(job, out=Path(scratch)), card, gpus, in_process)


def plan_ahead(job: Job, card: Hardware, gpus: int, manifest: Path | None, vocab_size: int | None) -> Forecast:
    """For a job that has no folder yet, and perhaps no data."""
    if (job.data and manifest) or (vocab_size and (job.data or job.init)):
        raise UserError("--data brings its own corpus and vocabulary, and --init its vocabulary. Name each only once.")
    corpus = corpus_size(manifest) if manifest else None
    languages = corpus.languages if corpus else _ASSUMED_LANGUAGES
    with with_stand_ins(replace(job, is_outline=True, speed=_speed(card, gpus)), languages, vocab_size) as job:
        return forecast_of(job, card, gpus, in_process=True, corpus=corpus)
