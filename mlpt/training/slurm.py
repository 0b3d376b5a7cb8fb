"""What mlpt reads from Slurm, and tells the batch script."""

import os
import subprocess
from pathlib import Path


def adopt_slurm_ranks() -> None:
    """Under `srun`, set the variables that `deepspeed` and `torchrun` would have set."""
    environment = os.environ
    # A batch shell and salloc's shell have SLURM_PROCID too, but are no step that has peers.
    if "RANK" in environment or "SLURM_STEP_NUM_TASKS" not in environment:
        return
    environment["RANK"] = environment["SLURM_PROCID"]
    environment["WORLD_SIZE"] = environment["SLURM_STEP_NUM_TASKS"]
    environment["LOCAL_RANK"] = environment["SLURM_LOCALID"]
    # Below the ephemeral range, and the job's own, so that jobs can share a node.
    environment.setdefault("MASTER_PORT", str(20000 + int(environment["SLURM_JOB_ID"]) % 9000))
    if environment["SLURM_STEP_NUM_NODES"] == "1":
        environment.setdefault("MASTER_ADDR", "127.0.0.1")
    elif "MASTER_ADDR" not in environment:
        command = ["scontrol", "show", "hostnames", environment["SLURM_STEP_NODELIST"]]
        environment["MASTER_ADDR"] = subprocess.check_output(command, text=True).split()[0]


def report_outcome(outcome: str) -> None:
    """Tell slurm/common.sh why the task ends. srun's own status cannot: it is that of whichever task it killed."""
    if path := os.environ.get("MLPT_OUTCOME_FILE"):
        Path(path).write_text(outcome)
