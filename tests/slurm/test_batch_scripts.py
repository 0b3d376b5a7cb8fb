"""What the shipped scripts do when Slurm, a user or bad luck interrupts them."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from mlpt.training.run.folder import METRICS, read_records
from tests.slurm.cluster import ROOT, Job, wait_until

SCRIPT = "pretrain_100lang.sh"
MODEL = "model.width=16 model.heads=2 model.ffn_width=16 model.encoder_layers=1 model.decoder_layers=1"
QUICK = "train.batch_tokens=256 train.log_every=1 train.save_every=10 valid.sentences=4 valid.bleu_sentences=0"
TOY = f"--recipe tiny {MODEL} {QUICK}".split()


@pytest.fixture(scope="module")
def data(slurm, tmp_path_factory) -> Path:
    """Numbers in words, put where the scripts look by default by the script that is meant to."""
    folder, draw = tmp_path_factory.mktemp("numbers"), random.Random(0)
    sentences = [draw.choices(range(6), k=draw.randint(4, 8)) for _ in range(400)]
    for language, words in {"en": "one two three four five six", "de": "eins zwei drei vier fünf sechs"}.items():
        lines = (" ".join(words.split()[index] for index in sentence) + "\n" for sentence in sentences)
        (folder / f"train.{language}").write_text("".join(lines), encoding="utf-8")
    arguments, options = ("--parallel", "train.en", "train.de"), ("-N1", "--array=0")
    job = slurm.submit("prepare.sh", *arguments, cwd=folder, options=options, MLPT_HOME=str(ROOT))
    assert job.wait() == "COMPLETED", job.log
    return folder / "data"


def steps_of(run: Path) -> list[int]:
    return [record["step"] for record in read_records(run / METRICS)]


def leftovers(folder: Path) -> list[Path]:
    return [path for path in folder.glob("mlpt-*") if path.suffix != ".log"]


def pause_after_progress(job: Job, run: Path, restarts: int) -> int:
    """Hold the job in the middle of training, so that it cannot finish early. Slurm wakes a task that it signals."""
    job.wait_until(lambda: job.log.count("\nTraining ") > restarts)
    assert job.field("Restarts") == str(restarts), job.log
    rank1, reached = job.task_pid(1), max(steps_of(run), default=0)
    wait_until(lambda: max(steps_of(run), default=0) > reached, 120, lambda: job.log, poll_seconds=0.02)
    os.kill(rank1, signal.SIGSTOP)
    return rank1


def test_a_run_survives_time_limit_requeue_preemption_and_a_killed_task(cluster, data, tmp_path):
    (tmp_path / "data").symlink_to(data)
    run = tmp_path / "runs/100lang"
    # One restart is enough only if the orderly ones are counted apart.
    job = cluster.submit(SCRIPT, *TOY, "train.steps=80", cwd=tmp_path, MLPT_MAX_RESTARTS="1")

    pause_after_progress(job, run, restarts=0)
    cluster.output("scontrol", "update", f"JobId={job.id}", "TimeLimit=5")  # minutes: the header's signal is due
    job.wait_until(lambda: job.field("Restarts") == "1")
    cluster.output("scontrol", "update", f"JobId={job.id}", "TimeLimit=60")

    pause_after_progress(job, run, restarts=1)
    cluster.output("scontrol", "requeue", job.id)

    pause_after_progress(job, run, restarts=2)
    cluster.output("srun", "--partition=urgent", "--nodes=2", "--exclusive", "true")

    os.kill(pause_after_progress(job, run, restarts=3), signal.SIGKILL)

    assert job.wait() == "COMPLETED", job.log
    assert job.field("Restarts") == "4"
    assert steps_of(run) == list(range(1, 81))
    assert (run / "model/model.safetensors").is_file()
    assert leftovers(tmp_path) == []
    stops = re.findall(r"(SIG\w+).*saved at step (\d+)", job.log)
    assert [name for name, _ in stops] == ["SIGUSR1", "SIGTERM", "SIGTERM"], job.log
    assert re.findall(r"Resuming after step (\d+)", job.log)[:3] == [step for _, step in stops]


def test_two_jobs_share_nodes_and_scancel_saves_without_a_requeue(cluster, data, tmp_path):
    endless = "--data", data / "100lang", *TOY, "train.steps=1000000", "train.save_every=1000000"
    jobs = {tmp_path / name: cluster.submit(SCRIPT, *endless, "--out", name, cwd=tmp_path) for name in ("a", "b")}
    for run, job in jobs.items():
        job.wait_until(lambda run=run: steps_of(run))
    assert {(job.field("JobState"), job.field("NodeList")) for job in jobs.values()} == {("RUNNING", "127.0.0.[1-2]")}

    cluster.output("scancel", *(job.id for job in jobs.values()))
    for run, job in jobs.items():
        assert job.wait() == "CANCELLED", job.log
        assert job.field("Restarts") == "0"
        assert [path.name for path in run.glob("checkpoints/*")] == [f"step-{steps_of(run)[-1]:08}"], job.log
    assert leftovers(tmp_path) == []


@pytest.mark.parametrize(
    ("ending", "state", "restarts"), [("kill", "FAILED", "1"), ("scancel", "CANCELLED", "0")], ids=["kill", "scancel"]
)
def test_tasks_that_die_before_they_can_report(cluster, data, tmp_path, ending, state, restarts):
    """Crashes restart a bounded number of times. A scancel looks the same to the script, and must not."""
    job = cluster.submit(SCRIPT, "--data", data / "100lang", *TOY, cwd=tmp_path, MLPT_MAX_RESTARTS="1")
    for start in range(int(restarts) + 1):
        job.wait_until(lambda start=start: job.log.count(" starts on ") > start and job.task_pid(1))
        if ending == "kill":
            os.kill(job.task_pid(1), signal.SIGKILL)
        else:
            cluster.output("scancel", job.id)
    assert (job.wait(), job.field("Restarts")) == (state, restarts), job.log
    assert ("restarts used up" in job.log) == (ending == "kill")
    assert leftovers(tmp_path) == []


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([], "sbatch slurm/prepare.sh"),
        (["--data=elsewhere", "--recipie", "tiny"], "unrecognized arguments: --recipie"),
        (["--data", "elsewhere", "--mono", "text.en"], "Give either --data, or raw inputs"),
    ],
    ids=["no data", "mistyped flag", "refused by the command"],
)
def test_a_mistake_ends_the_job_with_its_remedy(cluster, tmp_path, arguments, remedy):
    job = cluster.submit(SCRIPT, *arguments, cwd=tmp_path)
    assert (job.wait(), job.field("ExitCode"), job.field("Restarts")) == ("FAILED", "2:0", "0"), job.log
    assert remedy in job.log
    assert "Traceback" not in job.log
    assert leftovers(tmp_path) == []


@pytest.mark.parametrize(("script", "gpus"), [(SCRIPT, 16), ("finetune.sh", 4)])
def test_the_header_gives_each_task_a_gpu(cluster, tmp_path, script, gpus):
    """Submitted from the checkout, as the docs say, with only the number of nodes changed."""
    sbatch = "sbatch", "--parsable", "-N2", f"--chdir={tmp_path}", f"slurm/{script}", "--data=none", "--help"
    job = Job(cluster, cluster.output(*sbatch, cwd=ROOT), tmp_path)
    assert job.wait() == "COMPLETED", job.log
    assert job.log.count("usage: mlpt") == gpus
    assert job.field("TresPerTask") == "gres:gpu:1"
