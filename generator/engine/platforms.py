"""Which architectures an engine can build and run."""

from pathlib import Path

from generator.core.errors import MachineError
from generator.engine import Engine

_BINFMT = Path("/proc/sys/fs/binfmt_misc")
_HANDLERS = {"amd64": ("qemu-x86_64", "rosetta"), "arm64": ("qemu-aarch64",)}


def can_run(engine: Engine, arch: str) -> bool:
    """Whether it runs that code, natively or emulated. Emulation shows only on this kernel, or in Docker Desktop."""
    facts = engine.facts
    if arch == facts.arch or "Docker Desktop" in facts.info.get("OperatingSystem", ""):
        return True
    return facts.on_unix_socket and any(map(_works_in_containers, _HANDLERS.get(arch, ())))


def require(engine: Engine, arch: str) -> None:
    if not can_run(engine, arch):
        raise MachineError(
            f"This {engine.facts.arch} engine cannot run {arch} code.",
            f"Point DOCKER_HOST at an {arch} engine, or turn on emulation: `make emulation` in a clone, "
            "or install qemu-user-static and binfmt-support.",
        )


def _works_in_containers(handler: str) -> bool:
    try:
        lines = (_BINFMT / handler).read_text().splitlines()
    except OSError:
        return False
    # With the F flag the kernel holds the emulator open, so the container needs no copy.
    return "enabled" in lines and any(line.startswith("flags:") and "F" in line for line in lines)
