"""What a run folder tells of its model: the directions that it was trained on, and its losses."""

from pathlib import Path

from mlpt.data.store import Manifest
from mlpt.evaluation.results import Curves
from mlpt.evaluation.subject import History
from mlpt.interop.hub import is_imported
from mlpt.support.errors import UserError
from mlpt.training.run.folder import METRICS, VALIDATION, RunDescription, read_records

_CURVE_POINTS = 200


def read_history(model: Path) -> History:
    """Follows --init back through earlier runs. Where one or its data is gone, the history is incomplete."""
    run, directions, seen = _run_of(model), set[tuple[str, str]](), set[Path]()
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
        run = _run_of(Path(description.init))
    return History(frozenset(directions), False, curves)


def _run_of(model: Path) -> Path | None:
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
                    curves.setdefault(key.removeprefix("loss/"), {}).setdefault(split, []).append(
                        (record["step"], value)
                    )
    return curves
