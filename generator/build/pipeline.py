"""`build`: checks, locks and renders where needed, then builds what the engine does not have yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from generator.build import disk, folders
from generator.build.builder import Builder, Job
from generator.build.current import runnable
from generator.build.locker import lock_images
from generator.build.plan import make_plan
from generator.build.render import render_images
from generator.build.schedule import build_all
from generator.core.errors import FactoryError
from generator.core.findings import Finding
from generator.engine import Engine, containers, images
from generator.lock.project import Project, Target


@dataclass
class Builds:
    outcomes: dict[Target, Literal["built", "up-to-date", "failed"]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    errors: list[FactoryError] = field(default_factory=list)


def build_matrix(
    matrix: Path, select: Sequence[str] | None, *, builder: Builder, workers: int, use_cache: bool
) -> Builds:
    with folders.exclusive(matrix):
        project = Project.load(matrix)
        selected = project.select(select)
        engine = Engine.connect()
        locked = lock_images(project, runnable(engine, selected))
        if locked.changed:
            project = Project.load(matrix)
            folders.remove_orphans(project)
        # An entry's architectures are locked together, so one that is not being built may be new as well.
        render_images(project, [x for x in project.images if x in locked.images or x.id in locked.changed])

    jobs = [Job(make_plan(image, project.home), builder, use_cache) for image in locked.images]
    containers.remove_abandoned(engine)
    result = Builds({job.plan.target: "up-to-date" for job in jobs}, locked.findings, locked.errors)
    if pending := [job for job in jobs if not job.is_built(engine)]:
        present = (image for image in project.images if use_cache and images.inspect(engine, image.reference))
        disk.require_space(engine, [job.plan.target for job in pending], present)
        for job, error in build_all(engine, pending, workers):
            result.outcomes[job.plan.target] = "failed" if error else "built"
            result.errors += [error] if error else []
    return result
