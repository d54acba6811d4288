"""Whether the engine's disk can take a build."""

import shutil
from collections.abc import Iterable

from generator.core.errors import MachineError
from generator.engine import Engine
from generator.lock.project import Target

#: Unpacked size over download size, as measured on the PyTorch images.
_WHEEL_GROWTH, _CONDA_GROWTH = 1.9, 3.5
#: The base, the system packages and the installers' stage.
_SYSTEM = 0.8e9


def needed_bytes(building: Iterable[Target], present: Iterable[Target]) -> float:
    """An estimate. Packages that a `present` image has count as cached."""
    cached = _packages(present)
    sizes = [size for sha256, size in _packages(building).items() if sha256 not in cached]
    # While a layer is committed, it is on the disk twice.
    return sum(sizes) + max(sizes, default=0) + (0 if cached else _SYSTEM)


def require_space(engine: Engine, building: list[Target], present: Iterable[Target]) -> None:
    if not engine.facts.on_unix_socket:
        return
    try:
        free = shutil.disk_usage(engine.facts.root_dir).free
    except OSError:  # The engine is in a virtual machine.
        return
    if (needed := needed_bytes(building, present)) > free:
        raise MachineError(
            f"This build needs about {needed / 1e9:.1f} GB, and {engine.facts.root_dir} has {free / 1e9:.1f} GB free.",
            "Free some space (`clean` helps), or build fewer images at a time.",
        )


def _packages(images: Iterable[Target]) -> dict[str, float]:
    sizes: dict[str, float] = {}
    for lock in (image.lock for image in images if image.lock):
        sizes |= {wheel.sha256: wheel.size * _WHEEL_GROWTH for wheel in lock.wheels}
        sizes |= {package.sha256: package.size * _CONDA_GROWTH for package in (*lock.conda, *lock.builder)}
    return sizes
