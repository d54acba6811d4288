"""What goes to the engine and comes back, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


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
    def rootless(self) -> bool:
        return "name=rootless" in (self.info.get("SecurityOptions") or ())

    @property
    def on_unix_socket(self) -> bool:
        """Whether it is local, and so shares this machine's kernel and disks."""
        return self.address.startswith("unix://")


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
