"""Which image `run` starts."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from generator.core import labels
from generator.core.errors import InputError
from generator.core.findings import has_error
from generator.core.progress import say
from generator.core.versions import numbers
from generator.engine import Engine, ImageInfo, images
from generator.hardware.host import read_host
from generator.lock.checking import check_images
from generator.lock.project import LOCAL_REPOSITORY, Image, Project
from generator.matrix.spec import NO_CUDA
from generator.solver import Machine

_REFERENCE = re.compile(r"[A-Za-z0-9][\w.:/@-]*", re.ASCII)


@dataclass(frozen=True)
class Target:
    reference: str
    #: False only where the image is known to be for the CPU alone.
    uses_gpu: bool
    #: Whether it is one of ours that the engine lacks, and that no registry could supply.
    unbuilt: bool


def find_target(matrix: Path, select: str | None, engine: Engine | None) -> Target:
    def local(reference: str) -> ImageInfo | None:
        return images.inspect(engine, reference) if engine else None

    is_reference = bool(select and _REFERENCE.fullmatch(select))
    if select and is_reference and set(select) & set(":/@"):
        return _target(select, local(select), "-cpu-py" not in select)
    try:
        candidates = Project.load(matrix).select([select] if select else None)
    except InputError:
        # A bare name is never pulled: a slip of the finger would run a stranger's image.
        if select and is_reference and (found := local(select)):
            return _target(select, found, True)
        raise
    image = _choose(candidates, engine, lambda image: bool(local(image.reference)))
    return _target(image.reference, local(image.reference), image.cuda != NO_CUDA)


def _target(reference: str, found: ImageInfo | None, uses_gpu: bool) -> Target:
    if found and labels.CUDA in found.labels:
        uses_gpu = found.labels[labels.CUDA] != NO_CUDA
    return Target(reference, uses_gpu, not found and reference.startswith(f"{LOCAL_REPOSITORY}:"))


def _choose(candidates: list[Image], engine: Engine | None, is_built: Callable[[Image], bool]) -> Image:
    """Of several images the one that suits this host; between frameworks, only the user can choose."""
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError("The matrix has no image.", "Add an entry to it, or name an image reference.")
    host = read_host()
    gpus = tuple("{}.{}".format(*gpu.capability) for gpu in host.driver.gpus if gpu.capability)

    def serves_host(image: Image) -> bool:
        if image.cuda == NO_CUDA or not gpus:
            return image.cuda == NO_CUDA and not gpus
        with suppress(InputError):
            return not has_error(check_images([image], Machine(gpus, host.driver.version))[image])
        return False

    arch = engine.facts.arch if engine else host.cpu.arch
    suited = candidates
    for wanted in (lambda image: image.spec.arch == arch, is_built, serves_host):
        suited = list(filter(wanted, suited)) or suited
    if len({image.name for image in suited}) > 1:
        ids = "".join(f"\n  {image.id}" for image in suited)
        raise InputError(f"Several images could be meant:{ids}", "Name one of them, or its framework.")
    newest = max(suited, key=lambda image: [numbers(part or "") for part in (image.version, image.cuda, image.python)])
    say(f"Chose {newest.id} of {len(candidates)} images.")
    return newest
