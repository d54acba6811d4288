"""`check` over the images of a matrix."""

from collections.abc import Sequence
from dataclasses import replace

from generator.core.findings import Finding
from generator.core.platform import NO_CUDA
from generator.hardware.machine import Machine
from generator.lock.project import Target
from generator.solver.verdict import check


def check_images(images: Sequence[Target], machine: Machine) -> dict[Target, list[Finding]]:
    """Each image's findings on a machine, going by its lock where it has one.

    The machine's GPUs pass over CPU-only images, and its CPU over those of another architecture, unless no other
    image is left to ask about.
    """
    any_cuda = any(image.cuda != NO_CUDA for image in images)
    any_native = any(image.spec.arch == machine.arch for image in images)
    verdicts = {}
    for image in images:
        query = image.query.on(driver=machine.driver)
        if machine.gpus and (image.cuda != NO_CUDA or not any_cuda):
            own = query.machine.gpus
            query = replace(query, compiled_for=own).on(gpus=tuple(dict.fromkeys(own + machine.gpus)))
        if machine.cpu and (image.spec.arch == machine.arch or not any_native):
            query = query.on(cpu=machine.cpu)
        verdicts[image] = [finding.about(image=image.id) for finding in check(query)]
    return verdicts
