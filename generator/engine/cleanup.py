"""Finds and removes the images that this tool made."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from generator.core import labels
from generator.core.errors import FactoryError, MachineError
from generator.engine import images
from generator.engine.client import Engine

# The classic builder ends with the build's own labels, in the order of their names; BuildKit with the Dockerfile's.
_OUR_LAST_STEP = re.compile(r"LABEL (gpu-images\.|org\.opencontainers\.image\.(base\.|source=))")


def made_images(engine: Engine, is_our_name: Callable[[str], bool], label: str = labels.MADE) -> Iterator[str]:
    """Our names, then the ids of our nameless images: discarded stages, and builds that a newer one replaced.

    `label` is a filter, NAME or NAME=VALUE."""
    yield from [name for image in _listed(engine, label=label) for name in image["RepoTags"] or () if is_our_name(name)]
    yield from [image["Id"] for image in _listed(engine, label=label, dangling=True) if _is_not_derived(engine, image)]


def remove_unless_used(engine: Engine, name: str) -> bool:
    """Removes an image, and says whether it went: a container, or an image built on top, keeps it."""
    try:
        images.remove(engine, name)
    except MachineError:
        raise
    except FactoryError:
        return False
    return True


def _listed(engine: Engine, **filters: str | bool) -> list[dict[str, Any]]:
    with engine.doing("list images"):
        found: list[dict[str, Any]] = engine.api.images(filters=filters)
    return found


def _is_not_derived(engine: Engine, image: dict[str, Any]) -> bool:
    """An image built FROM ours inherits the labels, but its last step is not one of our LABELs."""
    from docker.errors import NotFound

    if any(not digest.startswith("<none>") for digest in image["RepoDigests"] or ()):
        return False  # Pulled by digest.
    if image["Labels"].get(labels.MADE) == "stage":
        return True
    with engine.doing("read an image's history"):
        try:
            last_step: str = engine.api.history(image["Id"])[0]["CreatedBy"]
        except NotFound:
            return False  # Another run has removed it since it was listed.
    return bool(_OUR_LAST_STEP.search(last_step))
