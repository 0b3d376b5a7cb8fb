"""A real Slurm cluster on loopback: munged, a controller, and two nodes with fake GPUs."""

import os
import random
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Named by address, so that the first host name of a job is a MASTER_ADDR that works.
NODES = "127.0.0.1", "127.0.0.2"
_GPUS = 8
_PROGRAMS = "munged", "slurmctld", "slurmd", "sbatch", "srun"
_UNFINISHED = {"PENDING", "CONFIGURING", "RUNNING", "SIGNALING", "COMPLETING", "REQUEUED"}


def why_unavailable() -> str | None:
    if missing := [name for name in _PROGRAMS if not shutil.which(name)]:
        return f"needs {', '.join(missing)}: install Debian's slurmctld, slurmd and slurm-client"
    if os.geteuid() != 0:
        return "slurmd must run as root"
    if not _own_address().startswith("127."):
        return "slurmd listens on the address of this host's name, which is not loopback here"
    return None


def wait_until(
    condition: Callable[[], object], seconds: float, explain: Callable[[], str], poll_seconds: float = 0.2
) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s.\n{explain()}"
        time.sleep(poll_seconds)


@dataclass(frozen=True)
class Cluster:
    environment: dict[str, str]

    def call(self, *command: object, cwd: Path | None = None, **variables: str) -> subprocess.CompletedProcess[str]:
        words, environment = [str(word) for word in command], self.environment | variables
        return subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)

    def output(self, *command: object, cwd: Path | None = None, **variables: str) -> str:
        done = self.call(*command, cwd=cwd, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def submit(
        self, script: str, *arguments: object, cwd: Path, options: tuple[str, ...] = (), **variables: str
    ) -> "Job":
        """Submit a script of slurm/, unedited, with one task on each node unless `options` say otherwise."""
        sbatch = "sbatch", "--parsable", "-N2", "--ntasks-per-node=1", *options
        return Job(self, self.output(*sbatch, ROOT / "slurm" / script, *arguments, cwd=cwd, **variables), cwd)

    def cancel_all(self) -> None:
        self.output("scancel", f"--user={os.geteuid()}")
        wait_until(lambda: not self.output("squeue", "--noheader"), 60, lambda: self.output("squeue"))


@dataclass(frozen=True)
class Job:
    cluster: Cluster
    id: str
    folder: Path

    def field(self, name: str) -> str:
        """One value of `scontrol show job`, such as JobState or Restarts."""
        words = self.cluster.output("scontrol", "show", "job", self.id).split()
        return next(word for word in words if word.startswith(f"{name}=")).partition("=")[2]

    @property
    def log(self) -> str:
        return "".join(path.read_text(errors="replace") for path in self.folder.glob(f"mlpt*-{self.id}*.log"))

    @property
    def has_ended(self) -> bool:
        return self.field("JobState") not in _UNFINISHED

    def wait_until(self, condition: Callable[[], object], seconds: float = 300) -> None:
        """Fails at once if the job ends first."""
        wait_until(lambda: condition() or self.has_ended, seconds, lambda: self.log)
        assert condition(), self.log

    def wait(self, seconds: float = 600) -> str:
        """The state in which the job ends."""
        wait_until(lambda: self.has_ended, seconds, lambda: self.log)
        return self.field("JobState")

    def task_pid(self, rank: int) -> int | None:
        for node in NODES:
            for line in self.cluster.call("scontrol", "listpids", self.id, node).stdout.splitlines()[1:]:
                pid, _, step, _, task = line.split()
                if step != "batch" and task == str(rank):
                    return int(pid)
        return None


@contextmanager
def running_cluster() -> Iterator[Cluster]:
    with ExitStack() as stack:
        # Not in pytest's folder: munged refuses a socket below one that others cannot search.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mlpt-slurm-")))
        folder.chmod(0o755)
        cluster = Cluster(_environment(_configure(folder)))
        log = folder / "daemons.log"

        def start(*command: object) -> None:
            with log.open("a") as file:
                daemon = subprocess.Popen(list(map(str, command)), env=cluster.environment, stdout=file, stderr=file)
            stack.callback(_stop, daemon)

        def is_up() -> bool:
            return cluster.call("sinfo", "--noheader", "--partition=main", "--format=%D %t").stdout == "2 idle\n"

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", "--origin=127.0.0.1", *files)
        wait_until((folder / "munge.socket").exists, 30, log.read_text)
        start("slurmctld", "-D")
        for node in NODES:
            start("slurmd", "-D", "-N", node)
        wait_until(is_up, 60, log.read_text)
        stack.callback(cluster.cancel_all)  # first, since jobs would outlive their slurmd
        yield cluster


def _configure(folder: Path) -> Path:
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    for index in range(_GPUS):  # Slurm accepts any character device as a GPU; these are /dev/null
        os.mknod(folder / f"gpu{index}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-{_GPUS - 1}]\n")

    address, (controller_port, *node_ports) = _own_address(), _free_ports(1 + len(NODES))
    settings = {
        "ClusterName": "mlpt",
        "SlurmctldHost": f"localhost({address})",
        "SlurmctldPort": controller_port,
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        # A requeued job waits until its credential has expired, by default for two minutes.
        "AuthInfo": f"socket={folder}/munge.socket,cred_expire=5",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool-%n",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node-%n.pid",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "SlurmdParameters": "config_overrides",  # believe the hardware described below
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "REQUEUE",
        "MailProg": "/bin/true",
        "GresTypes": "gpu",
        # A job's port follows from its id, and another cluster may be running on this machine.
        "FirstJobId": random.SystemRandom().randrange(1000, 9000),
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    for node, port in zip(NODES, node_ports, strict=True):
        lines.append(f"NodeName={node} NodeAddr={address} Port={port} CPUs=96 RealMemory=1000000 Gres=gpu:{_GPUS}")
    lines += ["PartitionName=main Nodes=ALL Default=YES GraceTime=60", "PartitionName=urgent Nodes=ALL PriorityTier=2"]
    (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
    return folder / "slurm.conf"


def _environment(configuration: Path) -> dict[str, str]:
    """Free of any other cluster, and of the ranks that training in this process has set."""
    foreign = "SLURM_", "SBATCH_", "SRUN_", "MASTER_", "RANK", "LOCAL_RANK", "WORLD_SIZE", "MLPT_HOME"
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    path = f"{Path(sys.executable).parent}:{kept['PATH']}"
    return kept | {"SLURM_CONF": str(configuration), "PATH": path, "OMP_NUM_THREADS": "1"}


def _own_address() -> str:
    try:
        return socket.gethostbyname(socket.gethostname())
    except OSError:
        return ""


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _stop(daemon: subprocess.Popen[bytes]) -> None:
    daemon.terminate()
    try:
        daemon.wait(10)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()
