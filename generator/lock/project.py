"""A matrix joined with its locks: the images, their ids and their folders."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from generator import solver
from generator.core.errors import InputError
from generator.core.versions import series
from generator.lock.model import Lock, input_checksum
from generator.lock.store import read_locks
from generator.matrix import framework_name, load_matrix
from generator.matrix.spec import NO_CUDA, Matrix, Spec

#: Under `localhost/`, so that a missing local image is never pulled from a stranger's account.
LOCAL_REPOSITORY = "localhost/gpu-images"

_TAG_NAMES = {"exla": "exla-ready"}


@dataclass(frozen=True)
class Image:
    """One image of the matrix. Until it has a lock, its versions are as given and its id is provisional."""

    spec: Spec
    lock: Lock | None = None

    @property
    def name(self) -> str:
        return self.spec.name or _TAG_NAMES.get(self.spec.framework, self.spec.framework)

    @property
    def version(self) -> str | None:
        return (self.lock or self.spec).version

    @property
    def cuda(self) -> str | None:
        return (self.lock or self.spec).cuda

    @property
    def cudnn(self) -> str | None:
        return self.lock.cudnn and series(self.lock.cudnn) if self.lock else self.spec.cudnn

    @property
    def python(self) -> str | None:
        return series(self.lock.python) if self.lock else self.spec.python

    @property
    def cpu(self) -> str | None:
        """The oldest CPU that it must run on, where that is not the default."""
        raised = self.lock and solver.raised_cpu(self.lock.framework, self.lock.version, self.lock.arch)
        return self.spec.cpu or raised or None

    @cached_property
    def tag(self) -> str:
        cuda = "cpu" if self.cuda == NO_CUDA else self.cuda and f"cuda{self.cuda}"
        parts = [
            None if self.name == "cuda" and cuda else self.name,
            self.version and self.version.partition("+")[0].partition(".post")[0],
            cuda,
            self.cudnn and f"cudnn{self.cudnn}",
            self.python and f"py{self.python}",
        ]
        return "-".join(part for part in parts if part)

    @property
    def id(self) -> str:
        return f"{self.tag}-{self.spec.arch}"

    @property
    def reference(self) -> str:
        """Its name in the local engine."""
        return f"{LOCAL_REPOSITORY}:{self.id}"

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "tag": self.tag,
            "framework": self.spec.framework,
            "version": self.version,
            "cuda": self.cuda,
            "cudnn": self.cudnn,
            "python": self.python,
            "arch": self.spec.arch,
            "image": self.reference,
            "locked": self.lock is not None,
        }


@dataclass(frozen=True)
class Project:
    matrix: Matrix
    images: tuple[Image, ...]
    #: Every lock on disk, by folder; some may belong to no entry any more.
    locks: dict[str, Lock]

    @classmethod
    def load(cls, path: Path) -> "Project":
        matrix = load_matrix(path)
        locks = read_locks(matrix.path.parent / "dockerfiles")
        by_input: dict[str, list[tuple[str, Lock]]] = {}
        for folder, lock in locks.items():
            by_input.setdefault(lock.input, []).append((folder, lock))
        images = tuple(
            next(
                (
                    image
                    for folder, lock in by_input.get(input_checksum(spec), ())
                    if (image := Image(spec, lock)).id == folder
                ),
                Image(spec),
            )
            for spec in matrix.specs
        )
        refuse_shared_ids(images)
        return cls(matrix, images, locks)

    @property
    def root(self) -> Path:
        return self.matrix.path.parent / "dockerfiles"

    def folder(self, image: Image) -> Path:
        return self.root / image.id

    def matching(self, pattern: str) -> list[Image]:
        """The images that an id, a tag, a glob, a `name` or a framework's name stands for."""
        pattern = pattern.lower()
        framework = framework_name(pattern)
        return [
            image
            for image in self.images
            if image.spec.framework == framework
            or pattern in (image.tag, image.name, image.reference)
            or fnmatchcase(image.id, pattern)
        ]

    def select(self, patterns: Sequence[str] | None) -> list[Image]:
        """What SELECT arguments name, in the matrix's order; none means all."""
        chosen: set[str] = set()
        for pattern in patterns or ():
            found = self.matching(pattern)
            if not found:
                names = {name for image in self.images for name in (image.id, image.spec.framework)}
                near = difflib.get_close_matches(pattern.lower(), names, n=1)
                hint = f"Did you mean {near[0]}? " if near else ""
                raise InputError(f"No image in {self.matrix.path} matches {pattern!r}.", hint + "`list` shows the ids.")
            chosen.update(image.id for image in found)
        return [image for image in self.images if not patterns or image.id in chosen]


def refuse_shared_ids(images: Sequence[Image]) -> None:
    seen: dict[str, Image] = {}
    for image in images:
        first = seen.setdefault(image.id, image)
        if first is not image:
            raise InputError(
                f"The entries at {first.spec.origin} and {image.spec.origin} both have the id {image.id}.",
                "Give one of them a `name`, or remove it.",
            )
