"""What a data, run or model folder holds."""

__lazy_modules__ = ["mlpt.training.run.folder"]

from pathlib import Path
from typing import Any

from mlpt.data.store import Store
from mlpt.interop.hub import is_imported
from mlpt.interop.loading import load_model
from mlpt.support.errors import UserError
from mlpt.training.run.folder import METRICS, VALIDATION, RunDescription, read_records
from mlpt.workflows.calls import Location, workflow
from mlpt.workflows.data_summary import summarize


@workflow
def describe(folder: Location) -> dict[str, Any]:
    """The facts of a data, run or model folder, as `mlpt inspect --json` gives them."""
    if is_imported(str(folder)):
        return _model_facts(folder)
    folder = Path(folder)
    if (folder / "manifest.json").exists():
        return {key: value for key, value in vars(summarize(Store(folder))).items() if key != "folder"}
    if (folder / "run.json").exists():
        return _run_facts(folder)
    if (folder / "config.json").exists():
        return _model_facts(folder)
    raise UserError(f"{folder} is no data, run or model folder: it has no manifest.json, run.json or config.json.")


def _model_facts(folder: Location) -> dict[str, Any]:
    opened = load_model(folder)  # a licence should not cost the download of the weights
    model = opened.outline() if is_imported(str(folder)) else opened.whole()
    origin = {"started_from": model.origin.name, "licence": model.origin.terms} if model.origin else {}
    record = opened.trained_on()
    doubts = record.doubts(record.coverage.omitted_languages)
    return {
        **origin,
        "recorded_sentences": len(record),
        **({"not_recorded": doubts} if doubts else {}),
        "parameters": sum(parameter.numel() for parameter in model.transformer.parameters()),
        "vocab_size": len(model.vocabulary),
        "languages": model.vocabulary.languages,
        "target_languages": model.target_languages,
        "model": model.transformer.config.model_dump(),
    }


def _run_facts(folder: Path) -> dict[str, Any]:
    run = RunDescription.read(folder)
    updates, validations = (read_records(folder / name) or [{}] for name in (METRICS, VALIDATION))
    return {
        "step": updates[-1].get("step", 0),
        "steps": run.config.train.steps,
        "data": run.data,
        "init": run.init,
        "checkpoints": sorted(path.name for path in folder.glob("checkpoints/step-*")),
        **(_model_facts(folder / "model") if (folder / "model").exists() else {}),
        "last_validation": {key: value for key, value in validations[-1].items() if key not in ("samples", "time")},
    }
