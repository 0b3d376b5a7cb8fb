"""`mlpt inspect`: what a data, run or model folder holds."""

__lazy_modules__ = ["mlpt.data.store", "mlpt.workflows.data_summary", "mlpt.workflows.describing"]

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from mlpt.data.store import Store
from mlpt.workflows.data_summary import print_summary, summarize
from mlpt.workflows.describing import describe


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("folder", metavar="DATA|RUN|MODEL")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--dump", action="store_true", help="print each example of DATA as a JSON line")
    form.add_argument("--dropped", action="store_true", help="list each line that cleaning dropped or mended, and why")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--split", choices=["train", "valid"], default="train", help="for --dump")


def run(arguments: Namespace) -> None:
    folder = Path(arguments.folder)
    if arguments.dump:
        store = Store(folder)
        store.verify()
        for example in store.examples(arguments.split):
            sys.stdout.buffer.write(json.dumps(example, ensure_ascii=False).encode() + b"\n")
    elif arguments.dropped:
        is_run = (folder / "run.json").exists() and (folder / "data").exists()
        for line in Store(folder / "data" if is_run else folder).dropped():
            shown = json.dumps(line._asdict(), ensure_ascii=False) if arguments.json else str(line)
            sys.stdout.buffer.write(f"{shown}\n".encode())
    elif arguments.json:
        print(json.dumps(describe(arguments.folder), ensure_ascii=False))
    elif (folder / "manifest.json").exists():
        print_summary(summarize(Store(folder)))
    else:
        _print_facts(describe(arguments.folder))


def _print_facts(facts: dict[str, Any], indent: str = "") -> None:
    width = max(map(len, facts), default=0)
    for key, value in facts.items():
        if isinstance(value, dict):
            print(f"{indent}{key}")
            _print_facts(value, indent + "  ")
        elif isinstance(value, list | tuple):
            print(f"{indent}{key:{width}}  {' '.join(map(str, value))}")
        else:
            shown = f"{value:,}" if type(value) is int else f"{value:.4g}" if type(value) is float else value
            print(f"{indent}{key:{width}}  {shown}")
