"""Tells whether a built image was made from its entry as that is now."""

from generator.build.context import checksum, gather
from generator.build.render import render
from generator.core import labels
from generator.engine import ImageInfo
from generator.lock.project import Image, Project


def is_current(project: Project, image: Image, built: ImageInfo) -> bool:
    if image.lock is None:
        return False
    home = project.matrix.path.parent
    return built.labels.get(labels.SOURCE) == checksum(gather(image, render(image, home), home))
