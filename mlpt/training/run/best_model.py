"""RUN/model. A better model takes that place only after the checkpoint that names it is stored.

So a kill leaves no model that the run does not know of, and none without a checkpoint to go on from.
"""

from dataclasses import replace
from pathlib import Path

from mlpt.model.stored import Model, transformer_from
from mlpt.support.storage import flush, remove

_WAITING = "best-of-step-"


def set_best_aside(run: Path, step: int, model: Model, keeps_head: bool) -> None:
    (model if keeps_head else _without_head(model)).save(_waiting(run, step))


def publish_best(run: Path, best_step: int | None) -> None:
    """Also finishes what a killed job began, and drops a model that no checkpoint came to name."""
    folder = run / "model"
    if best_step and (waiting := _waiting(run, best_step)).is_dir():
        if folder.exists():
            for file in sorted(waiting.iterdir()):
                file.replace(folder / file.name)
        else:
            waiting.rename(folder)
        flush(folder)
        flush(run)
    for leftover in run.glob(f".*{_WAITING}*"):
        remove(leftover)


def _waiting(run: Path, step: int) -> Path:
    return run / f".{_WAITING}{step}"


def _without_head(model: Model) -> Model:
    config = model.transformer.config.without_head()
    weights = {name: value for name, value in model.transformer.state_dict().items() if "label_head" not in name}
    return replace(model, transformer=transformer_from(config, len(model.vocabulary), weights))
