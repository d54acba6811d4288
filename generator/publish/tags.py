"""What the tags are called, and which release each alias stands for."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from generator.core import labels
from generator.core.errors import InputError
from generator.core.platform import ARCHES
from generator.core.versions import numbers, series
from generator.oci.image import Image
from generator.oci.reference import TAG

_PINNED = re.compile(r"(.+)-(\d{8})-([0-9a-f]{12})")


def check(tag: str, arch: str) -> None:
    """Refuses a full tag from which the others cannot be made."""
    if not TAG.fullmatch(pinned_today(tag, "sha256:" + "0" * 64)) or arch not in ARCHES:
        raise InputError(
            f"{tag!r} for {arch!r} cannot be published: a tag has at most 106 letters, digits, dots, dashes and "
            f"underscores, and the architecture is one of {', '.join(ARCHES)}.",
            "Give the entry a shorter `name`.",
        )


def full_tags(tags: Iterable[str]) -> list[str]:
    """Those that have a per-architecture tag among `tags`."""
    return sorted({tag.rpartition("-")[0] for tag in tags if tag.rpartition("-")[2] in ARCHES})


def pinned_today(tag: str, digest: str) -> str:
    return f"{tag}-{datetime.now(UTC):%Y%m%d}-{_prefix(digest)}"


def pinned_of(names: Iterable[str], tag: str) -> list[str]:
    """Those of `names` that have the form of a pinned tag of the full tag."""
    return [name for name in names if (found := _PINNED.fullmatch(name)) and found[1] == tag]


def is_pinned(name: str, tag: str, digest: str) -> bool:
    found = _PINNED.fullmatch(name)
    return found is not None and (found[1], found[3]) == (tag, _prefix(digest))


def find_pinned(names: Iterable[str], tag: str, digest: str) -> str | None:
    return min((name for name in names if is_pinned(name, tag, digest)), default=None)


def _prefix(digest: str) -> str:
    return digest.removeprefix("sha256:")[:12]


def aliases(image: Image) -> list[str]:
    """The aliases that an image is a candidate for."""
    name, version = image.labels.get(labels.NAME), image.labels.get(labels.VERSION)
    if not name:
        return []
    found = [name, f"{name}-{series(version)}"] if version else [name]
    if image.has_cuda:
        cuda = "cuda" + image.labels[labels.CUDA].partition(".")[0]
        found.append(cuda if name == "cuda" else f"{name}-{cuda}")
    else:
        found.append(f"{name}-cpu")
    return [alias for alias in found if TAG.fullmatch(alias)]


def rank(image: Image) -> tuple[object, ...]:
    """An alias goes to the candidate with the highest."""
    versions = (labels.VERSION, labels.CUDA, labels.CUDNN, labels.PYTHON)
    return image.has_cuda, *(numbers(image.labels.get(key, "")) for key in versions), image.labels[labels.TAG]
