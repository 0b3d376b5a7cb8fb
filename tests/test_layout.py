"""Imports run one way, as docs/design.md lays the folders out. Those inside functions count too."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from importlib import import_module

from tests.training.jobs import ROOT

ENTRY_POINTS = {"mlpt.__main__", "mlpt.pretrain", "mlpt.finetune"}
CATALOGUES = {ROOT / "mlpt" / name for name in ("objectives", "data/readers", "interop/families")}  # a file for each


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_of(path): path for path in (ROOT / "mlpt").rglob("*.py") if path != ROOT / "mlpt/__init__.py"}
IMPORTS = {name: {*imports_of(path)} & MODULES.keys() for name, path in MODULES.items()}


def test_no_import_leads_back_to_its_module():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(MODULES)  # it raises at a circle


def test_a_folder_imports_only_from_those_above_it():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/design.md").read_text(), re.M)
    names = re.findall(r"`(\w+)(?:/|\.py)`", " ".join(rows))
    places = {f"mlpt.{name}": place for place, name in enumerate(names)}
    assert {".".join(module.split(".")[:2]) for module in MODULES} - places.keys() == ENTRY_POINTS

    def place(module):
        return places.get(".".join(module.split(".")[:2]))

    pairs = [(module, used) for module in IMPORTS for used in IMPORTS[module] if None not in map(place, (module, used))]
    assert not [(module, used) for module, used in pairs if place(used) > place(module)]


def test_a_folder_holds_about_ten_files_or_fewer():
    counts = Counter(path.parent for path in MODULES.values() if path.name != "__init__.py")
    assert not {folder: count for folder, count in counts.items() if count > 11 and folder not in CATALOGUES}


def test_every_name_that_a_tool_imports_exists():
    """Most benchmarks take too long for a test to run them."""
    wanted = {name for path in (ROOT / "tools").rglob("*.py") for name in imports_of(path) if name.startswith("mlpt.")}
    parts = [name.rpartition(".") for name in wanted - MODULES.keys()]
    assert len(parts) > 20 and not [(home, name) for home, _, name in parts if not hasattr(import_module(home), name)]
