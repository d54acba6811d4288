"""Runs several builds at once, so that a layer which several images share is built only once."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import partial

from generator.build.builder import Builder, Job, build
from generator.build.plan import COPIED, RENDERED, Plan
from generator.components.steps import Copy, Stage
from generator.core.errors import FactoryError
from generator.engine import Engine


def build_all(engine: Engine, jobs: Sequence[Job], workers: int) -> Iterator[tuple[Job, FactoryError | None]]:
    """Each job with its failure, if any. A failure does not stop the others."""
    finished_steps = [0] * len(jobs)
    moved = threading.Condition()
    outcomes = [Future[None]() for _ in jobs]
    queue = iter(enumerate(jobs))

    def reach(index: int, count: int) -> None:
        with moved:
            finished_steps[index] = count
            moved.notify_all()

    def wait_for_shared_steps(index: int) -> None:
        shared = [shared_steps(earlier.plan, jobs[index].plan) for earlier in jobs[:index]]
        with moved:
            moved.wait_for(lambda: all(finished_steps[i] >= count for i, count in enumerate(shared)))

    def work() -> None:
        for index, job in queue:
            try:
                # BuildKit merges equal steps itself. The classic builder finds one in its cache only once it has ended.
                if job.builder is Builder.SDK:
                    wait_for_shared_steps(index)
                build(engine, job, partial(reach, index))
                outcomes[index].set_result(None)
            except Exception as error:
                outcomes[index].set_exception(error)
            reach(index, len(job.plan.steps))

    # Daemon threads let Ctrl-C end the process at once; the engine cancels a build whose client has gone.
    for _ in range(min(workers, len(jobs))):
        threading.Thread(target=work, daemon=True).start()
    for job, outcome in zip(jobs, outcomes, strict=True):
        error = outcome.exception()
        if error is not None and not isinstance(error, FactoryError):
            raise error
        yield job, error


def shared_steps(first: Plan, second: Plan) -> int:
    """How many of `first`'s steps must end before the builder's cache has all that the two plans share."""
    count = 0
    for (place, ours), (_, theirs) in zip(_cache_keys(first), _cache_keys(second), strict=False):
        if ours != theirs:
            break
        count = place + 1
    return count


def _cache_keys(plan: Plan) -> Iterator[tuple[int, object]]:
    """The stages that only an entry with `copy` has are left out: they differ, yet the layers after them are shared."""
    stage = ""
    for place, step in enumerate(plan.steps):
        stage = step.name if isinstance(step, Stage) else stage
        copied = [plan.files.get(name) for name in step.sources] if isinstance(step, Copy) else []
        if stage not in (RENDERED, COPIED):
            yield place, (plan.target.spec.arch, step, copied)
