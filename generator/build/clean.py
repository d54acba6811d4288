"""`clean`: removes what this tool left in the engine, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from generator.core import labels
from generator.engine import Engine, cleanup, containers
from generator.lock.project import LOCAL_REPOSITORY, Target


@dataclass
class Cleaned:
    removed: list[str] = field(default_factory=list)
    #: A container or another image still uses them.
    in_use: list[str] = field(default_factory=list)


def clean(engine: Engine, only: Sequence[Target] | None, *, dry_run: bool = False) -> Cleaned:
    """With `only`, just those images and their earlier builds go, and the shared stages and bases stay."""
    if only is None:
        ours = (f"{LOCAL_REPOSITORY}:", f"{LOCAL_REPOSITORY}-base:")
        names = cleanup.made_images(engine, lambda name: name.startswith(ours))
    else:
        names = (
            name
            for image in only
            for name in cleanup.made_images(engine, image.reference.__eq__, f"{labels.ID}={image.id}")
        )
    result = Cleaned([] if dry_run else containers.remove_abandoned(engine))
    for name in names:
        gone = dry_run or cleanup.remove_unless_used(engine, name)
        (result.removed if gone else result.in_use).append(name)
    return result
