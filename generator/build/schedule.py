"""Runs builds side by side, so that a layer which several images share is built once."""

import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import takewhile

from generator.build.builder import Builder, Job, build
from generator.core.errors import FactoryError
from generator.engine import Engine

_DONE = 1 << 30


def build_all(engine: Engine, jobs: Sequence[Job], workers: int) -> Iterator[tuple[Job, FactoryError | None]]:
    """Each job with its failure, if any. A failure does not stop the others."""
    steps = [_steps(job) for job in jobs]
    finished_steps = [0] * len(jobs)
    moved = threading.Condition()
    outcomes = [Future[None]() for _ in jobs]
    queue = iter(range(len(jobs)))

    def reach(index: int, count: int) -> None:
        with moved:
            finished_steps[index] = count
            moved.notify_all()

    def run(index: int) -> None:
        def on_step(line: str) -> None:
            if number := re.match(r"Step (\d+)/", line):
                reach(index, int(number[1]) - 1)

        # BuildKit merges equal steps itself. The classic builder finds one in its cache only once it has ended.
        if jobs[index].builder is Builder.SDK:
            shared = [_common(steps[earlier], steps[index]) for earlier in range(index)]
            with moved:
                moved.wait_for(lambda: all(finished_steps[i] >= count for i, count in enumerate(shared)))
        build(engine, jobs[index], on_step)

    def work() -> None:
        for index in queue:
            try:
                run(index)
                outcomes[index].set_result(None)
            except Exception as error:
                outcomes[index].set_exception(error)
            reach(index, _DONE)

    # Daemon threads let Ctrl-C end the process at once; the engine cancels a build whose client has gone.
    for _ in range(min(workers, len(jobs))):
        threading.Thread(target=work, daemon=True).start()
    for job, outcome in zip(jobs, outcomes, strict=True):
        try:
            outcome.result()
        except FactoryError as error:
            yield job, error
        else:
            yield job, None


def _steps(job: Job) -> dict[int, object]:
    """By an instruction's number, what decides whether the builder's cache has it.

    The stages that only an entry with `copy` has are left out: they differ, yet the layers after them are shared.
    """
    text = re.sub(r"--from=rendered |/rendered/", "", job.files["Dockerfile"].decode().replace("\\\n", ""))
    lines = (line for line in text.split("\n") if line and line[0] != "#")
    steps: dict[int, object] = {}
    stage = ""
    for number, line in enumerate(lines, 1):
        if line.startswith("FROM "):
            stage = line.split()[-1]
        if stage not in ("rendered", "copied"):
            steps[number] = (job.image.spec.arch, line, [job.files.get(word) for word in line.split()])
    return steps


def _common(first: dict[int, object], second: dict[int, object]) -> int:
    """The number in `first` of the last instruction up to which the two are the same."""
    same = takewhile(lambda pair: first[pair[0]] == second[pair[1]], zip(first, second, strict=False))
    return max((number for number, _ in same), default=0)
