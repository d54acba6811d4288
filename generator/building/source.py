"""Tells whether a built image was made from its entry as that is now."""

from generator import labels
from generator.building.context import checksum, gather
from generator.building.render import render
from generator.engine import ImageInfo
from generator.project import Image, Project


def is_current(project: Project, image: Image, built: ImageInfo) -> bool:
    if image.lock is None:
        return False
    home = project.matrix.path.parent
    return built.labels.get(labels.SOURCE) == checksum(gather(image, render(image, home), home))
