"""The whole jobs, as Python functions.

    data = prepare("data", parallel=["train.en", "train.de"])
    run = train("run", data=data, recipe="tiny-mt", settings={"train.steps": 2000})
    results = evaluate(run, parallel=["test.en", "test.de"])
    small = prune(run, "small", data=data, amount=0.3)
    export(small, "for-ctranslate2", int8=True)

Keywords are the commands' flags, with `_` for `-`. What one function returns is a path to the next, and to `mlpt.load`.
Nothing is printed without `verbose=True`. A mistake raises `mlpt.UserError`, whose message names the flag.
"""

__lazy_modules__ = [
    "mlpt.workflows.applying.pairing",
    "mlpt.workflows.applying.rating",
    "mlpt.workflows.demonstration.tour",
    "mlpt.workflows.describing",
    "mlpt.workflows.evaluating",
    "mlpt.workflows.exporting",
    "mlpt.workflows.preparing",
    "mlpt.workflows.pruning",
    "mlpt.workflows.training",
    "mlpt.workflows.transferring",
]

from mlpt.workflows.applying.pairing import pair
from mlpt.workflows.applying.rating import add_ratings, rating_sheet
from mlpt.workflows.demonstration.tour import demo
from mlpt.workflows.describing import describe
from mlpt.workflows.evaluating import evaluate
from mlpt.workflows.exporting import export
from mlpt.workflows.preparing import prepare
from mlpt.workflows.pruning import prune
from mlpt.workflows.training import train
from mlpt.workflows.transferring import transfer

__all__ = [
    "add_ratings",
    "demo",
    "describe",
    "evaluate",
    "export",
    "pair",
    "prepare",
    "prune",
    "rating_sheet",
    "train",
    "transfer",
]
