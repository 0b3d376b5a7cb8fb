"""Where a model came from: its parent, and what its run and those before it taught it."""

from pathlib import Path

from mlpt.data.store import Manifest
from mlpt.evaluation.results import Curves
from mlpt.evaluation.subject import History
from mlpt.interop.exported import ExportDescription, is_export
from mlpt.interop.hub import hub_name, is_imported
from mlpt.model.stored import ModelDescription
from mlpt.model.trained_on import Parent, TrainedOn
from mlpt.support.errors import UserError
from mlpt.training.run.folder import METRICS, VALIDATION, RunDescription, read_records

_CURVE_POINTS = 200


def parent_of(spec: str, record: TrainedOn) -> Parent | None:
    """The one that its run names, or else its record; or, for an older model, the public one that it descends from."""
    if run := None if is_imported(spec) else run_of(Path(spec)):
        return _parent_of_run(RunDescription.read(run))
    if record.coverage.parent:
        return record.coverage.parent
    if is_export(folder := Path(hub_name(spec))):
        origin = ExportDescription.read(folder).origin
    else:
        origin = None if is_imported(spec) else ModelDescription.read(folder).origin
    return Parent(name=f"hf:{origin.name}") if origin and "/" in origin.name else None  # any other was a folder's name


def parent_to_pass_on(description: RunDescription) -> Parent | None:
    """Without the folders above the current one, which would tell whoever gets the model about this machine."""
    if (parent := _parent_of_run(description)) is None:
        return None
    if not is_imported(parent.name):
        return parent.model_copy(update={"name": str(_seen_from_here(Path(parent.name)))})
    is_local = (folder := Path(hub_name(parent.name))).is_dir()
    return Parent(name=f"hf:./{_seen_from_here(folder)}") if is_local else parent


def _parent_of_run(description: RunDescription) -> Parent | None:
    if description.init is None:
        return None
    if is_imported(description.init):
        return Parent(name=description.init)
    init = Path(description.init)
    shortened = init.relative_to(Path.cwd()) if init.is_relative_to(Path.cwd()) else init
    return Parent(name=str(shortened), fingerprint=description.init_fingerprint)


def _seen_from_here(folder: Path) -> Path:
    folder = folder.resolve()
    return folder.relative_to(Path.cwd() if folder.is_relative_to(Path.cwd()) else folder.parent)


def history_of(model: Path) -> History:
    """The model's trained directions and losses, as far as its run, those before it and their data are still there."""
    run, directions, seen = run_of(model), set[tuple[str, str]](), set[Path]()
    curves = _curves(run) if run else {}
    while run and run not in seen:
        seen.add(run)
        try:
            description = RunDescription.read(run)
            shards = [shard for folder in description.replayable for shard in Manifest.read(run / folder).shards]
        except UserError:
            break
        objectives = dict(description.config.objectives)
        for shard in shards if objectives["translation"].weight or objectives["distillation"].weight else ():
            if shard.split == "train":
                directions |= {(shard.languages[one], shard.languages[other]) for one, other in shard.directions}
        if description.init is None or is_imported(description.init):
            return History(frozenset(directions), True, curves)
        run = run_of(Path(description.init))
    return History(frozenset(directions), False, curves)


def run_of(model: Path) -> Path | None:
    folder = model.resolve()
    run = folder.parent if folder.name == "model" else folder
    return run if (run / RunDescription.FILE).is_file() else None


def _curves(run: Path) -> Curves:
    curves: Curves = {}
    for split, name in (("training", METRICS), ("validation", VALIDATION)):
        records = read_records(run / name)
        for record in records[:: -max(1, len(records) // _CURVE_POINTS)][::-1]:  # thinned, and keeping the last
            for key, value in record.items():
                if key.startswith("loss/") and key.count("/") == 1 and value is not None:
                    curve = curves.setdefault(key.removeprefix("loss/"), {}).setdefault(split, [])
                    curve.append((record["step"], value))
    return curves
