"""The images in the engine that are, without doubt, what their entries describe."""

from collections.abc import Sequence
from dataclasses import dataclass

from generator.build.source import is_current
from generator.core import labels
from generator.core.findings import Finding
from generator.engine import Engine, ImageInfo, images
from generator.lock.model import Lock
from generator.lock.project import Image, Project
from generator.publish import tags
from generator.verify.evidence import evidence_key


@dataclass(frozen=True)
class Built:
    image: Image
    lock: Lock
    info: ImageInfo

    @property
    def key(self) -> str:
        return evidence_key(self.info.diff_ids, self.info.config)


def find_built(engine: Engine, project: Project, entries: Sequence[Image]) -> tuple[list[Built], list[Finding]]:
    """Each entry gives an image or an error."""
    found, findings = [], []
    for image in entries:
        tags.check(image.tag, image.spec.arch)
        info = images.inspect(engine, image.reference)
        remedy, details = f"Run `build {image.id}`, then `test`.", {"image": image.id}
        if info is None or image.lock is None:
            findings.append(Finding("not-built", "error", f"{image.id} is not built.", remedy, details))
        elif reason := _mismatch(project, image, info):
            findings.append(Finding("stale-image", "error", f"{image.reference} {reason}.", remedy, details))
        else:
            found.append(Built(image, image.lock, info))
    return found, findings


def _mismatch(project: Project, image: Image, info: ImageInfo) -> str | None:
    if (info.labels.get(labels.ID), info.labels.get(labels.TAG)) != (image.id, image.tag):
        return f"is another image: its label says {info.labels.get(labels.ID, 'nothing')}"
    if info.arch != image.spec.arch:
        return f"is for {info.arch}"
    if not is_current(project, image, info):
        return "was built from another lock, recipe or set of files than its entry now has"
    return None
