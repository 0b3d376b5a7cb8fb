"""`mlpt inspect`: what a data, run or model folder holds."""

__lazy_modules__ = [
    "mlpt.cli.building.data_summary",
    "mlpt.data.store",
    "mlpt.model.stored",
    "mlpt.training.run.folder",
]

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from mlpt.cli.building.data_summary import print_summary, summarize
from mlpt.data.store import Store
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.training.run.folder import METRICS, VALIDATION, RunDescription, read_records


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("folder", type=Path, metavar="DATA|RUN|MODEL")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true")
    form.add_argument("--dump", action="store_true", help="print each example of DATA as a JSON line")
    parser.add_argument("--split", choices=["train", "valid"], default="train", help="for --dump")


def run(arguments: Namespace) -> None:
    folder = arguments.folder
    if arguments.dump or (folder / "manifest.json").exists():
        return _inspect_data(arguments)
    if (folder / "run.json").exists():
        facts = _run_facts(folder)
    elif (folder / "config.json").exists():
        facts = _model_facts(folder)
    else:
        raise UserError(f"{folder} is no data, run or model folder: it has no manifest.json, run.json or config.json.")
    if arguments.json:
        print(json.dumps(facts, ensure_ascii=False))
    else:
        _print_facts(facts)
    return None


def _inspect_data(arguments: Namespace) -> None:
    store = Store(arguments.folder)
    if arguments.dump:
        store.verify()
        for example in store.examples(arguments.split):
            sys.stdout.buffer.write(json.dumps(example, ensure_ascii=False).encode() + b"\n")
    elif arguments.json:
        print(json.dumps(summarize(store), ensure_ascii=False))
    else:
        print_summary(store)


def _model_facts(folder: Path) -> dict[str, Any]:
    model = Model.load(folder)
    return {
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


def _print_facts(facts: dict[str, Any], indent: str = "") -> None:
    width = max(map(len, facts), default=0)
    for key, value in facts.items():
        if isinstance(value, dict):
            print(f"{indent}{key}")
            _print_facts(value, indent + "  ")
        elif isinstance(value, list | tuple):
            print(f"{indent}{key:{width}}  {' '.join(value)}")
        else:
            shown = f"{value:,}" if type(value) is int else f"{value:.4g}" if type(value) is float else value
            print(f"{indent}{key:{width}}  {shown}")
