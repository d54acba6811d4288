"""What images.yaml asks for, once it is expanded and checked."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from generator.components import components
from generator.components.component import Component

WORKSPACE = "/workspace"


@dataclass(frozen=True)
class Index:
    """A Python package index, and the packages that come only from there."""

    name: str
    url: str
    packages: tuple[str, ...]


def index_variable(name: str) -> str:
    """The start of the environment variables that hold an index's login; _USERNAME and _PASSWORD follow it."""
    return "GPU_IMAGES_INDEX_" + re.sub("[^A-Z0-9]", "_", name.upper())


@dataclass(frozen=True)
class Copy:
    """A file or folder under the matrix file's folder, and its absolute path in the image."""

    source: str
    target: str


#: Marks a field that cannot change what `lock` resolves. Every other field is part of the lock's checksum.
_AFTER_LOCK = {"after_lock": True}


@dataclass(frozen=True)
class Spec:
    """One image. A version is a prefix or exact, as typed; None leaves the choice to `lock`."""

    framework: str
    version: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    python: str | None = None
    arch: str = "amd64"
    gpus: tuple[str, ...] = ()
    cpu: str | None = field(default=None, metadata=_AFTER_LOCK)
    #: Requirements, from `packages` and from the `requirements` files.
    packages: tuple[str, ...] = ()
    apt: tuple[str, ...] = field(default=(), metadata=_AFTER_LOCK)
    copy: tuple[Copy, ...] = field(default=(), metadata=_AFTER_LOCK)
    env: tuple[tuple[str, str], ...] = field(default=(), metadata=_AFTER_LOCK)
    base: str | None = None
    indexes: tuple[Index, ...] = ()
    #: PEM files under the matrix file's folder.
    ca_certificates: tuple[str, ...] = field(default=(), metadata=_AFTER_LOCK)
    devel: bool = False
    ssh: bool = field(default=False, metadata=_AFTER_LOCK)
    name: str | None = None
    #: `file:line` of the entry, for messages.
    origin: str = field(default="", compare=False, metadata=_AFTER_LOCK)

    @property
    def components(self) -> list[Component]:
        """The framework, then the add-ons that are turned on."""
        addons = (each for each in components().values() if each.addon and getattr(self, each.name))
        return [components()[self.framework], *addons]


@dataclass(frozen=True)
class Matrix:
    """A whole images.yaml."""

    path: Path
    repository: str | None
    specs: tuple[Spec, ...]
