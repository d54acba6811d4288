"""The two questions of `check`: a combination as a person types it, and the images of a matrix."""

from collections.abc import Sequence
from dataclasses import replace

from generator.core.errors import InputError
from generator.core.findings import Finding
from generator.lock.project import Image
from generator.matrix.axes import ARCH_ALIASES, FRAMEWORK_ALIASES, NO_CUDA_WORDS, framework_name
from generator.matrix.mistakes import nearest, quoted
from generator.matrix.spec import FRAMEWORKS, NO_CUDA
from generator.solver import Machine, Query, check


def typed_query(
    framework: str,
    version: str | None,
    cuda: str | None,
    cudnn: str | None,
    python: str | None,
    arch: str | None,
    machine: Machine,
) -> Query:
    """Takes every spelling that images.yaml takes. Without `arch`, the machine's CPU or GPU implies it."""
    name = framework_name(framework)
    if not name:
        raise InputError(f"Unknown framework {quoted(framework)}.", nearest(framework, FRAMEWORKS, FRAMEWORK_ALIASES))
    cuda = NO_CUDA if cuda and cuda.lower() in NO_CUDA_WORDS else cuda
    arch = machine.arch if arch is None else arch.lower().removeprefix("linux/")
    arch = ARCH_ALIASES.get(arch, arch)
    return Query(name, version, cuda, cudnn, python, arch, machine.gpus, machine.driver, machine.cpu)


def check_images(images: Sequence[Image], machine: Machine) -> dict[Image, list[Finding]]:
    """Each image's findings on that machine, going by its lock where it has one."""
    queries = machine.running([_query(image) for image in images])
    return {
        image: [replace(finding, details={"image": image.id}) for finding in check(query)]
        for image, query in zip(images, queries, strict=True)
    }


def _query(image: Image) -> Query:
    query, lock = Query.of(image.spec), image.lock
    return replace(query, version=lock.version, cuda=lock.cuda, cudnn=lock.cudnn, python=lock.python) if lock else query
