"""The folder of a run. It belongs to one job at a time, and to one corpus and configuration for good."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import Field, model_validator

from mlpt.config import Config, ObjectivesConfig
from mlpt.support.errors import UserError
from mlpt.support.outputs import contents
from mlpt.support.storage import Description, remove, whole

METRICS, VALIDATION = "metrics.jsonl", "validation.jsonl"
NEW_RUN = "Choose another --out; with --init, the new run starts from this one's model."
_INPUT_FOLDERS = "data", "replay", "task"
# These change how a run is carried out or watched, not what it learns.
_FREE_SETTINGS = {
    "train.micro_batch_tokens",
    "train.activation_checkpointing",
    "train.compile",
    "train.profile",
    "train.log_every",
    "train.save_every",
    "train.save_minutes",
    "train.keep_checkpoints",
    "train.timeout_minutes",
    "train.max_skipped",
    "valid.every",
    "valid.patience",
}
# A longer run and a lower rate are how users go on from a finished or a diverged run.
_ADJUSTABLE_SETTINGS = {"train.steps", "train.minutes", "train.lr", "train.clip_norm"}


class RunDescription(Description):
    FILE = "run.json"
    format: str = "mlpt run"
    version: int = 5
    config: Config
    recipe: str | None = None  # as the command named it; version 1 does not say
    data: str
    data_fingerprint: str
    init: str | None = None
    init_fingerprint: str | None = None
    like: str | None = None
    languages: tuple[str, ...] = ()  # in the order of their tags; version 1 does not say
    teacher_fingerprint: str | None = None
    replayable: dict[str, str] = {}  # each data folder that the run read text from, with its fingerprint
    # What the latest job's hardware decided. It is no part of what a run learns, so each job chooses anew.
    placement: dict[str, str | int] = {}
    foreign_objectives: tuple[str, ...] = Field((), exclude=True)  # that it trained with, and this mlpt lacks

    @model_validator(mode="before")
    @classmethod
    def _set_foreign_objectives_aside(cls, stored: Any) -> Any:
        """A run from a checkout with an objective of its own is still a parent for any other."""
        with suppress(AttributeError, KeyError, TypeError):  # damage, which validation names
            named = stored["config"]["objectives"]
            own = {name: named[name] for name in named if name in ObjectivesConfig.model_fields}
            foreign = [name for name in named if name not in own and named[name]["weight"]]
            return stored | {"config": stored["config"] | {"objectives": own}, "foreign_objectives": foreign}
        return stored

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, stored: Any) -> Any:
        """Version 1 was planned with no limit on passes, and a run must keep the sampler that it began with."""
        if isinstance(stored, dict) and stored.get("version") == 1:
            with suppress(KeyError, TypeError):  # damage, which validation names
                config = stored["config"] | {"sampling": stored["config"]["sampling"] | {"max_passes": None}}
                return stored | {"version": 2, "config": config}
        return stored


def check_is_free(folder: Path) -> None:
    """Refuse a folder that holds anything but a run. Until a run has begun, it has at most data and Slurm's log."""
    if folder.exists() and not (folder / RunDescription.FILE).exists():
        names = (path.name for path in contents(folder) if path.suffix not in (".log", ".out", ".err"))
        if foreign := sorted(name for name in names if not name.startswith(".") and name not in _INPUT_FOLDERS):
            raise UserError(f"{folder} is no run folder, and holds {foreign[0]}. Choose a new or empty --out.")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=2)
    except Timeout:
        raise UserError(f"Another job is training in {folder}. Wait for it, or choose another --out.") from None
    with held:
        yield


def has_begun(folder: Path) -> bool:
    """Whether the folder holds training that other settings would contradict."""
    has_results = (folder / "model").exists() or bool(stored_checkpoints(folder / "checkpoints"))
    return has_results and (folder / RunDescription.FILE).exists()


def stored_checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-" + "[0-9]" * 8))


def check_same_models(folder: Path, stored: RunDescription, init: str | None, teacher: str | None) -> None:
    """By their fingerprints."""
    if stored.init_fingerprint != init:
        raise UserError(f"{folder} started from {stored.init or 'no model'}, which is not this --init. {NEW_RUN}")
    if stored.teacher_fingerprint != teacher:
        raise UserError(f"{folder} was started with another --teacher. {NEW_RUN}")


def check_continues(folder: Path, wanted: RunDescription) -> list[str]:
    """Refuse what contradicts the folder's checkpoints. Returns notes on the changes that are allowed."""
    if not has_begun(folder):
        return []
    stored = RunDescription.read(folder)
    check_same_models(folder, stored, wanted.init_fingerprint, wanted.teacher_fingerprint)
    if stored.foreign_objectives:
        raise UserError(
            f"{folder} trains with {stored.foreign_objectives[0]}, an objective that this mlpt lacks. {NEW_RUN}"
        )
    if stored.data_fingerprint != wanted.data_fingerprint:
        raise UserError(
            f"{folder} was trained on {stored.data} (fingerprint {stored.data_fingerprint[:8]}), "
            f"and {wanted.data} now holds another corpus ({wanted.data_fingerprint[:8]}). {NEW_RUN}"
        )
    if "like" in stored.model_fields_set and stored.like != wanted.like:  # 0.1.0 did not store it
        started = f"with --like {stored.like}" if stored.like else "without --like"
        raise UserError(f"{folder} was started {started}. Keep it so, or choose another --out.")
    before, now = stored.config.flat(), wanted.config.flat()
    changes = {key: f"{key} was {before[key]} and is now {now[key]}" for key in now if now[key] != before[key]}
    if refused := [change for key, change in changes.items() if key not in _FREE_SETTINGS | _ADJUSTABLE_SETTINGS]:
        raise UserError(f"The settings contradict the run in {folder}: {'; '.join(refused)}. {NEW_RUN}")
    if not stored_checkpoints(folder / "checkpoints") and last_logged_step(folder) < wanted.config.train.steps:
        raise UserError(f"{folder} has a model, but no checkpoint to go on from. {NEW_RUN}")
    return [f"{change}." for key, change in changes.items() if key in _ADJUSTABLE_SETTINGS]


def store_config(folder: Path, config: Config) -> None:
    RunDescription.read(folder).model_copy(update={"config": config}).write(folder)


def last_logged_step(folder: Path) -> int:
    return max((record["step"] for record in read_records(folder / METRICS)), default=0)


def append_record(path: Path, record: dict[str, Any]) -> None:
    # JSON has no word for a value that is not finite.
    finite = {key: None if isinstance(value, float) and value - value != 0 else value for key, value in record.items()}
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(finite, ensure_ascii=False) + "\n")
        file.flush()
        os.fsync(file.fileno())


def read_records(path: Path) -> list[dict[str, Any]]:
    """The whole lines of a log. A killed job may have left half of one more."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def forget_after(path: Path, step: int) -> None:
    """Drop what was logged after a checkpoint, since those steps will run again."""
    kept = [record for record in read_records(path) if record["step"] <= step]
    if not kept:
        return remove(path)
    with whole(path) as draft:
        draft.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in kept), encoding="utf-8")
    return None
