"""What the demo shows at its end: held-out translations, and scores before and after fine-tuning."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from mlpt.data.readers.lines import read_lines
from mlpt.evaluation.metrics.translation import score
from mlpt.support.console import print_table
from mlpt.workflows.demo.folder import DemoFolder

_SHOWN = 8  # the first of each test file, so none is picked for being right


@dataclass(frozen=True)
class Trial:
    """One model's translation of the test set in one direction."""

    folder: DemoFolder
    run: Path
    source: str
    target: str

    @property
    def output(self) -> Path:
        return self.folder.translations / f"{self.run.name}.{self.source}-{self.target}.txt"

    def lines(self) -> tuple[list[str], ...]:
        """The sources, their translations and the references."""
        paths = self.folder.swahili("test", self.source), self.output, self.folder.swahili("test", self.target)
        return tuple(list(read_lines(path)) for path in paths)


def print_report(folder: DemoFolder, trials: list[Trial]) -> None:
    for trial in trials:
        if trial.run == folder.tuned:
            print(f"\nHeld-out translations, {trial.source} to {trial.target}, after fine-tuning:")
            rows = list(zip(*trial.lines(), strict=True))[:_SHOWN]
            print_table(
                ["source", "translation", "reference"],
                [(source, output, "the same" if output == wanted else wanted) for source, output, wanted in rows],
            )
    print("\nScores on phrases that no training file holds:")
    print_table(["direction", "fine-tuning", "exactly right", "BLEU", "chrF"], map(_scores, trials))
    print(
        "\nBefore fine-tuning, the model had read Swahili, but had seen no translation of it"
        "\nand could not write it. The corpus is formulaic (dates, durations, quantities, lists"
        "\nof places): the scores show whether the system works, not how it translates free text."
        f"\n\nSee the training curves with: tensorboard --logdir {shlex.quote(str(folder.root))}"
    )


def _scores(trial: Trial) -> tuple[str, ...]:
    _, outputs, references = trial.lines()
    right = sum(output == reference for output, reference in zip(outputs, references, strict=True))
    scores = score(outputs, references, trial.target)
    when = "after" if trial.run == trial.folder.tuned else "before"
    share = f"{right} of {len(references)}"
    return f"{trial.source}-{trial.target}", when, share, f"{scores['bleu']:.1f}", f"{scores['chrf']:.1f}"
