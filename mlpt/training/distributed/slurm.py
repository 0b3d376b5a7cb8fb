"""What mlpt reads from Slurm, and tells the batch script."""

import atexit
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

_PORTS = range(20000, 29000)  # below those that the kernel hands out


def adopt_slurm_ranks() -> None:
    """Under `srun`, set the variables that `deepspeed` and `torchrun` would have set."""
    environment = os.environ
    # A batch shell and salloc's shell have SLURM_PROCID too, but are no step that has peers.
    if "RANK" in environment or "SLURM_STEP_NUM_TASKS" not in environment:
        return
    environment["RANK"] = environment["SLURM_PROCID"]
    environment["WORLD_SIZE"] = environment["SLURM_STEP_NUM_TASKS"]
    environment["LOCAL_RANK"] = environment["SLURM_LOCALID"]
    environment.setdefault("MASTER_PORT", str(_own_port()))
    if environment["SLURM_STEP_NUM_NODES"] == "1":
        environment.setdefault("MASTER_ADDR", "127.0.0.1")
    elif "MASTER_ADDR" not in environment:
        command = ["scontrol", "show", "hostnames", environment["SLURM_STEP_NODELIST"]]
        environment["MASTER_ADDR"] = subprocess.check_output(command, text=True).split()[0]


def _own_port() -> int:
    """Differs between jobs and steps, which may share a node, and after a restart, in case the port was the trouble."""
    job, step, restarts = (int(os.environ.get(f"SLURM_{name}", 0)) for name in ("JOB_ID", "STEP_ID", "RESTART_COUNT"))
    return _PORTS[(job + 1009 * step + 3001 * restarts) % len(_PORTS)]


def report_outcome(outcome: str) -> None:
    """Tell slurm/common.sh why the task ends. srun's own status cannot: it is that of whichever task it killed."""
    if path := os.environ.get("MLPT_OUTCOME_FILE"):
        if outcome == "refused":  # Slurm kills the step at the first failed task, and drops output still on its way
            atexit.register(time.sleep, 1)
        # Every task reports, and may be killed while it does, so the file appears in one move.
        draft = Path(f"{path}.{os.environ.get('SLURM_PROCID', 0)}")
        with suppress(OSError):  # a full disk must not hide the error that is being reported
            draft.write_text(outcome)
            draft.replace(path)
