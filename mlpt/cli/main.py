"""The entry point: picks the command, and turns a user's mistake into one message and exit status 2."""

__lazy_modules__ = ["mlpt.support.console", "mlpt.support.outputs"]

import argparse
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import NoReturn

from mlpt import __version__
from mlpt.cli.standard_output import guard_standard_output
from mlpt.support.console import reporting
from mlpt.support.errors import UserError, explained
from mlpt.support.outputs import no_empty_folders_on_failure
from mlpt.text.normalize import on_one_line
from mlpt.training.distributed.slurm import report_outcome

# name -> the module of mlpt.cli with its `add_arguments` and `run`, and its line of help
COMMANDS = {
    "demo": ("building.demo", "pretrain, fine-tune and translate in minutes on a CPU"),
    "prepare": ("building.prepare", "turn text files into a vocabulary and a token store"),
    "pair": ("building.pair", "pair the sentences of documents and their translations"),
    "pretrain": ("building.train", "train a model on many languages"),
    "finetune": ("building.train", "train a pretrained model further on your pairs"),
    "translate": ("applying.translate", "translate lines of text, or a document"),
    "backtranslate": ("applying.backtranslate", "write a synthetic parallel corpus from monolingual text"),
    "embed": ("applying.embed", "write a vector for each line of text"),
    "search": ("applying.search", "find the lines closest to a query, in any language"),
    "align": ("applying.align", "align the words of sentence pairs"),
    "fill-mask": ("applying.fill_mask", "suggest words for <mask>"),
    "predict": ("applying.predict", "label sentences or words with a trained head"),
    "serve": ("applying.serve", "serve models over HTTP, with a page for translating"),
    "score": ("shipping.score", "score translations with BLEU, chrF and ROUGE"),
    "evaluate": ("shipping.evaluate", "measure how well models transfer across languages"),
    "transfer": ("building.transfer", "fine-tune on one language and test on all, over several seeds"),
    "rate": ("shipping.rate", "have people rate translations in a spreadsheet"),
    "prune": ("shipping.prune", "make a model smaller"),
    "export": ("shipping.export", "write a model for CTranslate2 or transformers"),
    "inspect": ("shipping.describe", "show what a data, run or model folder holds"),
    "doctor": ("building.doctor", "check that a machine, or every task of a job, is fit to train"),
    "files": ("building.files", "write out the Slurm scripts, DeepSpeed files and manifests"),
}
# A language code holds no dot, so `de=FILE` is never taken for a setting.
_SETTING = re.compile(r"[a-z_]+(\.\w+)+=")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        report_outcome("refused")  # or a batch script would take a mistyped flag for a crash, and restart the job
        super().error(message)


def main(argv: Sequence[str] | None = None) -> NoReturn:
    guard_standard_output()
    sys.exit(run(sys.argv[1:] if argv is None else argv))


def run(argv: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    arguments = _parse(argv)
    out = getattr(arguments, "out", None)
    try:
        with reporting(), no_empty_folders_on_failure(out) if out else nullcontext():
            arguments.run(arguments)
        sys.stdout.flush()
        return 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return 128 + signal.SIGPIPE
    except (UserError, OSError) as error:
        print(f"mlpt: error: {on_one_line(explained(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:  # a stopped training gives the number of its signal
        return 128 + (interrupt.args or [signal.SIGINT])[0]


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="mlpt", description="Multilingual pretraining, fine-tuning and translation.")
    parser.add_argument("--version", action="version", version=f"mlpt {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = import_module(f"mlpt.cli.{module_name}")
            command.set_defaults(run=module.run)
            module.add_arguments(command, name)
    if not argv or argv[0] not in commands.choices:
        return parser.parse_args(argv or ["--help"])
    command, words = commands.choices[argv[0]], argv[1:]
    # Settings may stand anywhere, also right after a list of files.
    settings = [word for word in words if _SETTING.match(word)] if command.get_default("settings") is not None else []
    arguments = command.parse_intermixed_args([word for word in words if word not in settings])
    if settings:
        arguments.settings = settings
    return arguments
