"""From the arguments of `test` to the images that they stand for."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from generator.build.current import Built, runnable
from generator.core.errors import InputError
from generator.engine import Engine, images
from generator.lock.model import stack_checksum
from generator.lock.project import LOCAL_REPOSITORY, Project, Target
from generator.oci.reference import names_an_image


def select(engine: Engine, names: Sequence[str], matrix: Path) -> list[Built]:
    """A name with `:`, `/` or `@` is an image. Any other is looked for in the matrix, then in the engine."""
    if not names:
        whole = Project.load(matrix)
        return [_of_entry(engine, whole, entry) for entry in runnable(engine, whole.images)]
    may_be_entry = [name for name in names if not names_an_image(name) or name.startswith(f"{LOCAL_REPOSITORY}:")]
    project = Project.load(matrix) if may_be_entry and matrix.exists() else None
    subjects = []
    for name in names:
        if project and (entries := _matching(project, name)):
            subjects += [_of_entry(engine, project, entry) for entry in entries]
        elif name not in may_be_entry:
            subjects.append(Built(name, images.local_or_pulled(engine, name)))
        elif (image := images.local(engine, name)) or names_an_image(name):
            subjects.append(Built(name, image))
        elif project:
            project.select([name])  # Raises, and suggests a name.
        else:
            raise InputError(
                f"There is no {matrix}, and the engine has no image {name!r}.", "To pull an image, give its tag too."
            )
    return list({subject.reference: subject for subject in subjects}.values())


def _matching(project: Project, name: str) -> list[Target]:
    """The entries that `name` stands for, or stood for until they were edited."""
    former = _before_edits(project)
    found = {*project.matching(name), *replace(project, images=tuple(former.values())).matching(name)}
    return [entry for entry in project.images if entry in found or former.get(entry) in found]


def _before_edits(project: Project) -> dict[Target, Target]:
    """The entries whose lock, and so whose id, an edit has voided: each as it was, by the lock that is left over."""
    from generator.build.folders import orphaned_locks  # `test --host` does without the renderer.

    left_over = orphaned_locks(project)
    former: dict[Target, Target] = {}
    for same_axes in (True, False):  # An entry whose axes are unchanged has the first claim.
        for entry, (folder, lock) in product(project.images, list(left_over.items())):
            if entry.lock or entry in former or folder not in left_over or lock.framework != entry.spec.framework:
                continue
            earlier = Target(entry.spec, lock)
            if earlier.id == folder and same_axes == (lock.stack == stack_checksum(entry.spec)):
                former[entry] = earlier
                del left_over[folder]
    return former


def _of_entry(engine: Engine, project: Project, entry: Target) -> Built:
    """The entry's image, or else the one that it had until it was edited."""
    built = Built.of(engine, project, entry)
    earlier = None if built.image or entry.lock else _before_edits(project).get(entry)
    if earlier and (image := images.local(engine, earlier.reference)):
        return replace(built, reference=earlier.reference, image=image)
    return built
