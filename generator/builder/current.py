"""A matrix's images in the engine: which it can run, and whether each matches its entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from generator.builder.checkouts import Names, as_named
from generator.core import labels, progress
from generator.core.findings import Finding
from generator.engine import Engine, containers, images
from generator.oci.image import Image
from generator.project.project import Project, Target

if TYPE_CHECKING:
    from generator.builder.plan import Plan


@dataclass(frozen=True)
class Built:
    """An image in the engine, and the entry that it stands for."""

    reference: str
    #: None for an image of the matrix that has not been built.
    image: Image | None
    #: None for an image that is not of the matrix.
    target: Target | None = None
    project: Project | None = None

    @classmethod
    def of(cls, engine: Engine, project: Project, target: Target) -> "Built":
        """Finds this checkout's image. If it has none, another checkout's with the same content serves."""
        from generator.builder.plan import make_plan  # `test --host` does without the renderer.

        target = as_named(engine, project.home, target)
        reference, image = target.reference, images.local(engine, target.reference)
        if image is None and target.lock and target.checkout:
            reference, image = next(with_same_content(engine, make_plan(target, project.home)), (reference, None))
        return cls(reference, image, target, project)

    def problem(self) -> Finding | None:
        """Says why it must be built before it is tested or published."""
        from generator.builder import (
            bases,  # `test --host` does without the renderer.
            context,
            plan,
        )

        image, target = self.image, self.target
        remedy = f"Run `build {target.id}`, then `test`." if target else "Run `build`."
        details = {"image": target.id if target else self.reference}
        if image is None:
            return Finding("not-built", "error", f"{self.reference} has not been built.", remedy, details)
        if not (target and self.project):
            return None
        if target.lock and (image.labels.get(labels.ID), image.labels.get(labels.TAG)) != (target.id, target.tag):
            reason = f"it is another image, whose label says {image.labels.get(labels.ID, 'nothing')}"
        elif image.arch != target.spec.arch:
            reason = f"it is for {image.arch}"
        elif labels.SOURCE not in image.labels:
            reason = "it was not made by `build`, so nothing shows what went into it"
        elif not target.lock or image.labels.get(labels.SOURCE) != context.current_checksum(
            plan.make_plan(target, self.project.home)
        ):
            reason = "it was built from another lock, recipe or set of files"
        elif bases.replaces_locked(image, target.locked.base):
            reason = "it was built on another base than the locked one"
        else:
            return None
        return Finding(
            "stale-image", "error", f"{self.reference} no longer matches its entry: {reason}.", remedy, details
        )


def with_same_content(engine: Engine, plan: "Plan") -> Iterator[tuple[str, Image]]:
    """Finds the images, of any checkout, that were built from what the plan would send now. Each has its name."""
    from generator.builder import (
        bases,  # `test --host` does without the renderer.
        context,
    )

    checksum = None
    for name in Names(engine, plan.home, plan.target.id).of_any_checkout():
        image = images.inspect(engine, name)
        if image and not bases.replaces_locked(image, plan.target.locked.base):
            checksum = checksum or context.current_checksum(plan)
            if image.labels.get(labels.SOURCE) == checksum:
                yield name, image


def recipe_checksum(plan: "Plan") -> str:
    """Sums up all that goes into an image but the user's own files."""
    from generator.builder import (
        context,  # `test --host` does without the renderer.
        render,
    )

    return context.checksum(render.render(plan))


def runnable(engine: Engine, targets: Sequence[Target]) -> list[Target]:
    """Keeps those whose code the engine can run. With none among them, that is a MachineError."""
    left_out = sorted(arch for arch in {target.spec.arch for target in targets} if not containers.can_run(engine, arch))
    kept = [target for target in targets if target.spec.arch not in left_out]
    for arch in left_out:
        if not kept:
            containers.require_arch(engine, arch)
        progress.say(f"Leaving out the {arch} images, which this engine cannot run.")
    return kept
