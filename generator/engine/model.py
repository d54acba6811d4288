"""What goes to the engine and comes back, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_ARCH_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}


def arch_name(machine: str) -> str:
    """Docker's name for what `uname -m` prints."""
    return _ARCH_NAMES.get(machine.lower(), machine.lower())


@dataclass(frozen=True)
class EngineFacts:
    #: As DOCKER_HOST would give it.
    address: str
    version: str
    arch: str
    containerd_store: bool
    has_bridge: bool
    root_dir: str
    #: The whole of `docker info`.
    info: Mapping[str, Any] = field(repr=False)

    @property
    def on_unix_socket(self) -> bool:
        """Then it shares this machine's kernel and disks."""
        return self.address.startswith("unix://")


@dataclass(frozen=True)
class ImageInfo:
    id: str
    os: str
    arch: str
    size: int
    created: str
    diff_ids: tuple[str, ...]
    #: The run-time config: Env, Entrypoint, Cmd, User, Labels and the like.
    config: Mapping[str, Any] = field(repr=False)
    tags: tuple[str, ...]
    repo_digests: tuple[str, ...]

    @property
    def labels(self) -> Mapping[str, str]:
        return self.config.get("Labels") or {}


@dataclass(frozen=True)
class RunRequest:
    """A container that runs to its end, with no network unless asked."""

    image: str
    command: Sequence[str] | None
    #: Seconds until it is killed.
    deadline: float = 300
    #: None keeps the image's own.
    entrypoint: Sequence[str] | None = None
    user: str | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: Executable files put into the container, never the image, by absolute path. Unlike mounts they
    #: also reach a remote engine, but they need a writable root.
    files: Mapping[str, bytes] = field(default_factory=dict)
    #: A read-only root with a writable /tmp.
    read_only: bool = False
    host_network: bool = False
    #: How to attach every GPU: `gpus` or `cdi`.
    gpu: str | None = None


@dataclass(frozen=True)
class RunResult:
    #: None when the deadline passed.
    status: int | None
    stdout: str
    stderr: str
    seconds: float
    out_of_memory: bool = False
