"""`mlpt prune`: trim the vocabulary, cut heads, units and layers, then learn back from the whole model."""

__lazy_modules__ = ["mlpt.support.console", "mlpt.workflows.pruning"]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.arguments import MODEL_HELP, add_list, keywords
from mlpt.cli.building.prepare import add_input_arguments
from mlpt.support.console import print_table
from mlpt.workflows.pruning import prune

_PARTS = "heads", "units", "layers"


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.epilog = "Settings of the recovery, such as train.steps=1000, may stand anywhere."
    parser.set_defaults(settings=[])
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the model folder to write")
    parser.add_argument("--amount", type=float, metavar="SHARE", help="0.3 leaves 30%% fewer parameters in all")
    add_list(parser, "--languages", "LANG", "trim the vocabulary to these")
    parser.add_argument("--remove", nargs="+", choices=_PARTS, default=_PARTS, help="what may be cut (default: all)")
    parser.add_argument("--data", type=Path, help="a folder from `mlpt prepare`, instead of raw inputs")
    add_input_arguments(parser)
    parser.add_argument("--no-recover", dest="recover", action="store_false", help="do not train after cutting")
    parser.add_argument("--recipe", default="recover", help="of the recovery: a name or a YAML file")
    parser.add_argument("--deepspeed_config", "--deepspeed-config", type=Path, metavar="FILE", help="see ds_configs/")


def run(arguments: Namespace) -> None:
    pruned = prune(**keywords(arguments), in_process=True)
    before, after = pruned.before, pruned.after
    facts = [(key, old, after.facts[key], f"{after.facts[key] / old - 1:+.1%}") for key, old in before.facts.items()]
    print_table(["size and speed", "before", "after", "change"], facts)
    scores = [
        (*key, f"{old:.1f}", f"{new:.1f}", f"{new - old:+.1f}")
        for key, old in before.scores.items()
        if (new := after.scores.get(key)) is not None
    ]
    if scores:
        print()
        print_table(["quality", "language", "before", "after", "change"], scores)
