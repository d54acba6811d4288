"""Runs a probe as a child, under the emulator if there is one: `python -S launch.py SCRIPT cpu|gpu`.

A container's first process is deaf to the signals that it sends itself. There, abort() would look like another crash,
and qemu would hang where it should die.

While the probe runs, this reports how it is scheduled, as `sample` events (see harness.py). They are taken here
because the engine may be on another machine. `-S` keeps the image's start-up hooks out of this process.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from glob import glob
from typing import NamedTuple


class Task(NamedTuple):
    """A process or thread, as its `stat` file in proc(5) describes it."""

    pid: int
    parent: int
    #: On a CPU, or in the run queue.
    runnable: bool
    #: With that of its children that have ended.
    cpu_seconds: float


def tasks(pattern: str) -> list[Task]:
    found = []
    for path in glob(pattern):
        try:
            with open(path, "rb") as file:
                start, _, rest = file.read().rpartition(b")")
        except OSError:  # It has just ended.
            continue
        fields = rest.split()
        ticks = sum(map(int, fields[11:15]))
        found.append(Task(int(start.split()[0]), int(fields[1]), fields[0] == b"R", ticks / os.sysconf("SC_CLK_TCK")))
    return found


def family_of(pid: int) -> list[Task]:
    """That process and its descendants."""
    processes = tasks("/proc/[0-9]*/stat")
    family = [process for process in processes if process.pid == pid]
    for member in family:  # It grows as it is read.
        family.extend(process for process in processes if process.parent == member.pid)
    return family


def report(seconds: float, cpu_seconds: float, runnable: bool) -> None:
    sample = {"seconds": round(seconds, 3), "cpu_seconds": round(cpu_seconds, 3), "runnable": runnable}
    os.write(1, f"\n@probe {json.dumps({'sample': sample})}\n".encode())


def watch(command: list[str]) -> int:
    """Runs the command to its end, and returns its status."""
    began = time.monotonic()
    report(0, 0, True)
    child = subprocess.Popen(command)
    while True:
        try:
            return child.wait(min(1, 0.05 + (time.monotonic() - began) / 50))
        except subprocess.TimeoutExpired:
            family = family_of(child.pid)
            threads = (thread for process in family for thread in tasks(f"/proc/{process.pid}/task/*/stat"))
            runnable = any(thread.runnable for thread in threads)
            report(time.monotonic() - began, sum(process.cpu_seconds for process in family), runnable)


if __name__ == "__main__":
    emulator = json.loads(os.environ.get("PROBE_EMULATOR", "[]"))
    os.environ.pop("PYTHONSAFEPATH", None)  # A probe imports its neighbours.
    status = watch([*emulator, sys.executable, "-B", *sys.argv[1:]])
    sys.exit(128 - status if status < 0 else status)
