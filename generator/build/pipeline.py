"""`build`: checks, locks and renders where needed, then builds what the engine does not have yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from generator.build import disk, folders
from generator.build.builder import Builder, Job
from generator.build.locker import lock_images
from generator.build.render import render
from generator.build.renderer import render_images
from generator.build.schedule import build_all
from generator.core import progress
from generator.core.errors import FactoryError
from generator.core.findings import Finding
from generator.engine import Engine, containers, images, platforms
from generator.lock.project import Image, Project


@dataclass
class Built:
    outcomes: dict[Image, Literal["built", "up-to-date", "failed"]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    errors: list[FactoryError] = field(default_factory=list)


def build_matrix(
    matrix: Path, select: Sequence[str] | None, *, builder: Builder, workers: int, use_cache: bool
) -> Built:
    with folders.exclusive(matrix):
        project = Project.load(matrix)
        selected = project.select(select)
        engine = Engine.connect()
        locked = lock_images(project, _runnable(engine, selected, named=bool(select)))
        if locked.changed:
            project = Project.load(matrix)
            folders.remove_orphans(project)
        # An entry's architectures are locked together, so one that is not being built may be new as well.
        render_images(project, [x for x in project.images if x in locked.images or x.id in locked.changed])

    home = project.matrix.path.parent
    jobs = [Job(image, render(image, home), home, builder, use_cache) for image in locked.images]
    containers.remove_abandoned(engine)
    result = Built({job.image: "up-to-date" for job in jobs}, locked.findings, locked.errors)
    if pending := [job for job in jobs if not job.is_built(engine)]:
        present = (image for image in project.images if use_cache and images.inspect(engine, image.reference))
        disk.require_space(engine, [job.image for job in pending], present)
        for job, error in build_all(engine, pending, workers):
            result.outcomes[job.image] = "failed" if error else "built"
            result.errors += [error] if error else []
    return result


def _runnable(engine: Engine, selected: list[Image], *, named: bool) -> list[Image]:
    runnable = [image for image in selected if platforms.can_run(engine, image.spec.arch)]
    if selected and not runnable:
        platforms.require(engine, selected[0].spec.arch)
    for image in selected:
        if named and image not in runnable:
            progress.say(f"Not building {image.id}: this engine cannot run {image.spec.arch} code.")
    return runnable
