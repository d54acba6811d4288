"""Removes what builds leave: images in the engine, and layers and downloads on the host."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from generator.core import labels
from generator.engine import Engine, containers, images
from generator.lock import downloads
from generator.lock.project import LOCAL_REPOSITORY, Target
from generator.oci.store import Store


@dataclass
class Cleaned:
    removed: list[str] = field(default_factory=list)
    #: A container or another image still uses them.
    in_use: list[str] = field(default_factory=list)


def clean(engine: Engine, only: Sequence[Target] | None, *, dry_run: bool = False) -> Cleaned:
    """Removes our images, layers and downloads. With `only`, just those images and their earlier builds go."""
    names: Iterable[str]
    if only is None:
        names = images.made_images(engine, f"{LOCAL_REPOSITORY}(-base|-partial)?:.*")
    else:
        names = chain(*(images.made_images(engine, re.escape(x.reference), f"{labels.ID}={x.id}") for x in only))
    result = Cleaned([] if dry_run else containers.remove_abandoned(engine))
    for name in names:
        gone = dry_run or images.remove_unless_used(engine, name)
        (result.removed if gone else result.in_use).append(name)
    if only is None and ((store := Store()).size() or downloads.kept()):
        (result.removed if dry_run or trim_store(0) else result.in_use).append(str(store.root))
    return result


def trim_store(limit: float) -> bool:
    """Holds layers and downloads to `limit` bytes together; layers come first. Returns False while a run uses them."""
    store = Store()
    if done := store.trim(limit):
        downloads.trim(limit - store.size())
    return done
