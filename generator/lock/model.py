"""The lock: exactly what goes into one image. It holds names, versions and hashes, never URLs."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

from generator.matrix.spec import Spec

LOCK_FILE = "lock.json"
FORMAT = "gpu-images-lock"
SCHEMA = 1


@dataclass(frozen=True, slots=True)
class Wheel:
    name: str
    version: str
    sha256: str
    size: int
    #: The name of the entry's index that serves it; None for the default index.
    index: str | None = None


@dataclass(frozen=True, slots=True)
class CondaPackage:
    name: str
    version: str
    #: Its place in the channel: `SUBDIR/FILE`.
    file: str
    sha256: str
    size: int


@dataclass(frozen=True, slots=True)
class Base:
    image: str
    #: None where no registry answered when the lock was made.
    digest: str | None
    #: The day on which the system packages were last refreshed. A new day rebuilds their layers.
    refreshed: str


@dataclass(frozen=True)
class Lock:
    #: `input_checksum` of the entry that was locked.
    input: str
    #: `stack_checksum` of that entry, by which it finds this lock again after its packages changed.
    stack: str
    #: The matrix file's name, URL-quoted: several can share one dockerfiles/.
    matrix: str
    framework: str
    #: None for `cuda`, which has no framework to give it one.
    version: str | None
    #: Major and minor, or `none`.
    cuda: str
    #: In full; None where the image has no cuDNN.
    cudnn: str | None
    python: str
    arch: str
    base: Base
    #: The wheels that install everything else.
    installers: tuple[Wheel, ...]
    conda: tuple[CondaPackage, ...]
    wheels: tuple[Wheel, ...]
    #: The names of the wheels that only the entry's own `packages` need.
    user_wheels: tuple[str, ...] = ()
    #: What a discarded stage needs to compile the framework.
    builder: tuple[CondaPackage, ...] = ()

    def dumps(self) -> str:
        """JSON with one package to a line, so that a diff shows what moved."""
        members = []
        for key, value in {"format": FORMAT, "schema": SCHEMA, **asdict(self)}.items():
            if value and isinstance(value, tuple) and isinstance(value[0], dict):
                rows = (json.dumps({k: v for k, v in row.items() if v is not None}) for row in value)
                members.append(f'  "{key}": [\n    ' + ",\n    ".join(rows) + "\n  ]")
            else:
                members.append(f'  "{key}": {json.dumps(value)}')
        return "{\n" + ",\n".join(members) + "\n}\n"

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Lock":
        plain = ("input", "stack", "matrix", "framework", "version", "cuda", "cudnn", "python", "arch")
        return cls(
            **{key: data[key] for key in plain},
            base=Base(**data["base"]),
            installers=tuple(Wheel(**row) for row in data["installers"]),
            conda=tuple(CondaPackage(**row) for row in data["conda"]),
            wheels=tuple(Wheel(**row) for row in data["wheels"]),
            user_wheels=tuple(data["user_wheels"]),
            builder=tuple(CondaPackage(**row) for row in data["builder"]),
        )


def input_checksum(spec: Spec) -> str:
    """Covers what steers the resolver, and the name. Keys at their default are left out, so that a
    release which adds a key does not make every lock stale."""
    inputs = {
        "framework": spec.framework,
        "version": spec.version,
        "cuda": spec.cuda,
        "cudnn": spec.cudnn,
        "python": spec.python,
        "arch": spec.arch,
        "gpus": sorted(spec.gpus),
        "packages": sorted(spec.packages),
        "base": spec.base,
        "indexes": sorted((index.name, sorted(index.packages)) for index in spec.indexes),
        "devel": spec.devel,
        "name": spec.name,
    }
    text = json.dumps({key: value for key, value in inputs.items() if value}, sort_keys=True)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def stack_checksum(spec: Spec) -> str:
    """Covers only the axes, without the architecture."""
    return input_checksum(Spec(spec.framework, spec.version, spec.cuda, spec.cudnn, spec.python))
