"""From the arguments of `test` to the images that they stand for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from generator.core.errors import InputError, MachineError
from generator.core.progress import say, step
from generator.engine import Engine, ImageInfo, images
from generator.engine.platforms import can_run
from generator.lock.model import stack_checksum
from generator.lock.project import LOCAL_REPOSITORY, Image, Project

_REFERENCE = re.compile(r"\w[\w.:/@-]*", re.ASCII)


@dataclass(frozen=True)
class Subject:
    reference: str
    #: None for an image of the matrix that has not been built.
    image: ImageInfo | None
    #: The entry that it stands for, and that entry's project. None for any other image.
    entry: Image | None = None
    project: Project | None = None

    def is_stale(self) -> bool:
        """Whether it was built from something else than its entry now describes."""
        from generator.build.source import is_current  # --host does without the renderer and what it depends on.

        if not (self.project and self.entry and self.image):
            return False
        return not is_current(self.project, self.entry, self.image)


def select(engine: Engine, names: Sequence[str], matrix: Path) -> list[Subject]:
    """A name with `:`, `/` or `@` is an image. Any other is looked for in the matrix, then in the engine."""
    if not names:
        return _runnable(engine, Project.load(matrix))
    is_image = {name: bool(re.search("[:/@]", name)) for name in names}
    may_be_entry = [name for name in names if not is_image[name] or name.startswith(f"{LOCAL_REPOSITORY}:")]
    project = Project.load(matrix) if may_be_entry and matrix.exists() else None
    subjects = []
    for name in names:
        if project and (entries := _matching(project, name)):
            subjects += [_of_entry(engine, project, entry) for entry in entries]
        elif is_image[name]:
            subjects.append(Subject(name, _fetched(engine, name)))
        elif image := _local(engine, name):
            subjects.append(Subject(name, image))
        elif project:
            project.select([name])  # Raises, and suggests a name.
        else:
            raise InputError(
                f"There is no {matrix}, and the engine has no image {name!r}.", "To pull an image, give its tag too."
            )
    return list({subject.reference: subject for subject in subjects}.values())


def _matching(project: Project, name: str) -> list[Image]:
    """The entries that `name` stands for, or stood for until they were edited."""
    former = _before_edits(project)
    found = {*project.matching(name), *replace(project, images=tuple(former.values())).matching(name)}
    return [entry for entry in project.images if entry in found or former.get(entry) in found]


def _before_edits(project: Project) -> dict[Image, Image]:
    """The entries whose lock, and so whose id, an edit has voided: each as it was, by the lock that is left over."""
    from generator.build.folders import orphaned_locks  # As in `is_stale`.

    left_over = orphaned_locks(project)
    former: dict[Image, Image] = {}
    for same_axes in (True, False):  # An entry whose axes are unchanged has the first claim.
        for entry, (folder, lock) in product(project.images, list(left_over.items())):
            if entry.lock or entry in former or folder not in left_over or lock.framework != entry.spec.framework:
                continue
            earlier = Image(entry.spec, lock)
            if earlier.id == folder and same_axes == (lock.stack == stack_checksum(entry.spec)):
                former[entry] = earlier
                del left_over[folder]
    return former


def _of_entry(engine: Engine, project: Project, entry: Image) -> Subject:
    if image := _local(engine, entry.reference):
        return Subject(entry.reference, image, entry, project)
    earlier = None if entry.lock else _before_edits(project).get(entry)
    if earlier and (image := _local(engine, earlier.reference)):
        return Subject(earlier.reference, image, entry, project)
    return Subject(entry.reference, None, entry, project)


def _runnable(engine: Engine, project: Project) -> list[Subject]:
    arches = {image.spec.arch for image in project.images}
    left_out = {arch for arch in arches if not can_run(engine, arch)}
    if arches and left_out == arches:
        raise MachineError(f"This engine can run no image of {project.matrix.path}.", "`list` shows their platforms.")
    for arch in left_out:
        say(f"Leaving out the {arch} images, which this engine cannot run.")
    return [_of_entry(engine, project, image) for image in project.images if image.spec.arch not in left_out]


def _local(engine: Engine, name: str) -> ImageInfo | None:
    return images.inspect(engine, name) if _is_reference(name) else None


def _is_reference(name: str) -> bool:
    repository = re.sub(r"@.*|:[^/]*$", "", name).rpartition("/")[2]
    return bool(_REFERENCE.fullmatch(name)) and repository == repository.lower() and ".." not in name


def _fetched(engine: Engine, reference: str) -> ImageInfo | None:
    if not _is_reference(reference):
        raise InputError(f"{reference!r} is no image reference.", "One looks like registry.example/name:tag.")
    image = images.inspect(engine, reference)
    if image or reference.startswith(f"{LOCAL_REPOSITORY}:"):
        return image
    with step(f"Pulling {reference}"):
        return images.pull(engine, reference)
