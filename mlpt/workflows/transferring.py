"""Cross-lingual transfer as papers measure it: fine-tune on one language and test on all, over several seeds."""

import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import PositiveInt

from mlpt.data.labelled.encoding import TaskData
from mlpt.data.labelled.examples import read_labelled, read_tagged
from mlpt.evaluation.findings import Findings
from mlpt.evaluation.labelled_sets import labelled_set, language_label
from mlpt.evaluation.results import ModelFacts, Results
from mlpt.evaluation.results import Settings as Scope
from mlpt.evaluation.subject import Subject
from mlpt.evaluation.suite import write
from mlpt.evaluation.tasks.labelling import Labels, Task, add_labelling, check_task
from mlpt.inference.encoder import ModelEncoder
from mlpt.inference.prediction import labels_of
from mlpt.interop.loading import load_model
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.outputs import contents, no_empty_folders_on_failure
from mlpt.training.setup.request import Job
from mlpt.workflows.calls import Files, Location, Settings, Words, as_typed, listed, workflow
from mlpt.workflows.training import carry_out

_RUN = "seed-"


@workflow
def transfer(
    model: Location,
    out: Location,
    *,
    classification: Files = (),
    tagging: Files = (),
    columns: Words = (),
    train_language: str = "en",
    languages: Words = (),
    seeds: PositiveInt = 3,
    limit: PositiveInt | None = None,
    recipe: Location = "task",
    settings: Settings = (),
    verbose: bool = False,
) -> Results:
    """Fine-tune a model, run or `hf:NAME` whole on one language of a task, and test it on every language.

    Only the training language's validation data chooses each seed's model. Returns what results.json holds.

    Args:
        out: The folder for results.json, report.html and each seed's run. The same call again resumes.
        classification: A folder or files of labelled sentences or sentence pairs.
        tagging: Or the same for CoNLL-U, or a word and its tag on each line.
        columns: The titles of the text or pair, then of the label.
        train_language: The one to train on, if several have training data.
        languages: Test only these, beside the training language.
        seeds: How many models are trained.
        limit: At most this many examples of each file.
        recipe: A recipe's name, or a YAML file.
        settings: What to change in the recipe: `{"train.lr": 2e-5}` or `["train.lr=2e-5"]`.
        verbose: Show progress on standard error.
    """
    if bool(classification) == bool(tagging):
        raise UserError("Name the files of one task, with either --classification or --tagging.")
    if any(setting.startswith("train.seed=") for setting in as_typed(settings)):
        raise UserError("Each run has a seed of its own, from 1 to --seeds. Remove train.seed.")
    _check_is_own(out := Path(out))
    findings, chosen = Findings(Scope(seeds=seeds, limit=limit)), set(map(language_label, listed(languages)))
    source = [language_label(train_language)]
    task: Task
    if tagging:
        task = labelled_set(listed(tagging), read_tagged, source, chosen, findings)
    else:
        read_table = partial(read_labelled, columns=listed(columns))
        task = labelled_set(listed(classification), read_table, source, chosen, findings)
    if absent := sorted(chosen - task.tests.keys()):
        raise UserError(f"No test file has '{absent[0]}'. Check its code, or remove it from --languages.")
    check_task(task, findings)

    data = TaskData.of([(task.trained_on, task.train)], [(task.trained_on, task.dev)])
    job = Job(out, None, str(recipe), as_typed(settings), init=str(model), task=data, is_inner=True)
    runs: dict[str, list[Labels]] = defaultdict(list)
    with no_empty_folders_on_failure(out):
        for seed in range(1, seeds + 1):
            say(f"Seed {seed} of {seeds}: training on {task.name} in {task.trained_on}.")
            run = out / f"{_RUN}{seed}"
            seeded = replace(job, out=run, settings=(*job.settings, f"train.seed={seed}"), began=time.time())
            carry_out(seeded, in_process=False)
            subject, facts = _test(run, f"{model}, fine-tuned", task, runs, findings)
    findings.results.models.append(facts)
    add_labelling(subject, task, runs, findings, "head", task.trained_on)
    write(findings, out)
    return findings.results


def _check_is_own(out: Path) -> None:
    """Results are written anew, so the folder must be empty or come from this command."""
    if out.exists() and not (out / f"{_RUN}1").is_dir() and (not out.is_dir() or contents(out)):
        raise UserError(f"{out} holds something else than a transfer. Choose a new or empty --out.")


def _test(
    run: Path, name: str, task: Task, runs: dict[str, list[Labels]], findings: Findings
) -> tuple[Subject, ModelFacts]:
    """Adds the run's labels to `runs`. What it returns holds no weights, which leaves room for the next seed."""
    model = load_model(run, device=None).for_prediction()
    encoder = ModelEncoder(model)
    subject = Subject(name, encoder, encoder.layers, trained_on=model.trained_on)
    for language in subject.readable(task.tests, findings):
        say(f"Testing in {language}.")
        runs[language].append(labels_of(model, task.tests[language], language))
    facts = ModelFacts(name=name, parameters=encoder.parameters, layers=encoder.layers, layer=None, curves={})
    return replace(subject, encoder=None), facts
