import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import pytest

from mlpt.support.errors import UserError
from mlpt.support.shared_work import Task, Workers, complete

LOCK = threading.Lock()


def share(tasks, processes):
    with Workers(processes) as workers:
        complete(tasks, workers)


def wait_until(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def meet(count, draft):
    draft.with_name(f"{os.getpid()}.here").touch()
    wait_until(lambda: len(list(draft.parent.glob("*.here"))) == count)
    draft.write_text(str(os.getpid()))


def refuse(draft):
    raise UserError(f"in {os.getpid()}")


def take_the_lock(draft):
    draft.write_text(str(LOCK.acquire(blocking=False)))


def die_unless_in(process, draft):
    if os.getpid() != process:
        os.kill(os.getpid(), signal.SIGKILL)
    draft.write_text("done")


def test_tasks_run_side_by_side_and_a_mistake_reaches_the_caller(tmp_path):
    share([Task(tmp_path / name, partial(meet, 3)) for name in "abc"], processes=3)
    assert len({(tmp_path / name).read_text() for name in "abc"}) == 3
    with pytest.raises(UserError, match=f"in (?!{os.getpid()}$)"):
        share([Task(tmp_path / name, refuse) for name in "de"], processes=2)


def test_the_same_workers_take_later_tasks(tmp_path):
    with Workers(2) as workers:
        for folder in "ab":
            complete([Task(tmp_path / folder / name, partial(meet, 2)) for name in "xy"], workers)
    first, second = ({(tmp_path / folder / name).read_text() for name in "xy"} for folder in "ab")
    assert first == second


def test_a_worker_inherits_no_lock_that_is_held_as_it_starts(tmp_path):
    with LOCK:
        share([Task(tmp_path / name, take_the_lock) for name in "ab"], processes=2)
    assert "True" in {(tmp_path / name).read_text() for name in "ab"}


def test_the_caller_takes_the_tasks_of_killed_workers(tmp_path):
    share([Task(tmp_path / name, partial(die_unless_in, os.getpid())) for name in "abc"], processes=2)
    assert [(tmp_path / name).read_text() for name in "abc"] == ["done"] * 3


def test_workers_do_not_run_the_callers_script_and_take_no_task_after_its_death(tmp_path):
    (tmp_path / "script.py").write_text(f"""
from functools import partial
from pathlib import Path
from mlpt.support.shared_work import Task
from {__name__} import meet, share
print("started", flush=True)
share([Task(Path(name), partial(meet, 3)) for name in "abcd"], processes=2)
""")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "script.py"], cwd=tmp_path, env=environment, stdout=subprocess.PIPE
    ) as caller:
        wait_until(lambda: len(list(tmp_path.glob("*.here"))) == 2)
        caller.kill()
        caller.wait()
        (tmp_path / "go.here").touch()
        assert caller.stdout.read() == b"started\n"  # which ends when the workers have
    assert sorted(path.name for path in tmp_path.glob("?")) == ["a", "b"]
