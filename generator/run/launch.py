"""The `docker run` line that starts an image properly."""

import csv
import io
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from generator.engine import EngineFacts
from generator.engine.containers import CDI_DEVICE
from generator.matrix.spec import WORKSPACE

_DEFAULT_ADDRESS = "unix:///var/run/docker.sock"
_ORDINARY_ENGINE = EngineFacts(_DEFAULT_ADDRESS, "", "", containerd_store=False, has_bridge=True, root_dir="", info={})
_LEAST_SHM_GIB = 8
_GPU_FLAGS = {None: [], "gpus": ["--gpus", "all"], "cdi": ["--device", CDI_DEVICE]}


@dataclass(frozen=True)
class Launch:
    #: The whole command line, from `docker` on. It holds the user's `--env` values.
    command: tuple[str, ...] = field(repr=False)
    env: dict[str, str] = field(repr=False)

    @property
    def line(self) -> str:
        """For a POSIX shell."""
        return " ".join([*(f"{name}={_quote(value)}" for name, value in self.env.items()), *map(_quote, self.command)])


@dataclass(frozen=True)
class Layout:
    """Where the current folder appears in the container, and where the command starts."""

    mount: str = WORKSPACE
    workdir: str = WORKSPACE

    @classmethod
    def of(cls, workdir: str | None, *, workspace_taken: bool) -> "Layout":
        """A mount would hide the files that the image has in /workspace."""
        return cls("/host" if workspace_taken else WORKSPACE, workdir or WORKSPACE)


_USUAL = Layout()


def plan(
    image: str,
    command: Sequence[str],
    *,
    engine: EngineFacts | None,
    gpu: str | None,
    folder: Path,
    terminal: bool,
    options: Sequence[str] = (),
    layout: Layout = _USUAL,
) -> Launch:
    """With no `engine`, the line is the one for an ordinary Docker host. `gpu` is the way to attach GPUs, if any."""
    engine = engine or _ORDINARY_ENGINE
    # A size is a limit and reserves nothing. A host gives /dev/shm half of its memory.
    shm = max(_LEAST_SHM_GIB, engine.info.get("MemTotal", 0) >> 31)
    flags = ["--rm", "-it" if terminal else "-i", *_GPU_FLAGS[gpu], "--shm-size", f"{shm}g"]
    if not engine.has_bridge:
        flags += ["--network", "host"]
    flags += _identity(folder, rootless=engine.rootless)
    flags += _mount(folder, layout.mount, remote=not engine.on_unix_socket)
    # Over TLS or SSH the docker program needs more than an address, and finds it where the SDK did.
    env = {"DOCKER_HOST": engine.address} if engine.on_unix_socket and engine.address != _DEFAULT_ADDRESS else {}
    return Launch(("docker", "run", *flags, "-w", layout.workdir, *options, image, *command), env)


def _identity(folder: Path, *, rootless: bool) -> list[str]:
    """Who to be in the container, so that new files in `folder` are the caller's."""
    if rootless:
        return ["--user", "0:0"]  # A rootless engine maps root to the caller.
    user, group, owner = os.getuid(), os.getgid(), folder.stat()
    if user == 0 and os.environ.get("SUDO_UID") == str(owner.st_uid):
        user, group = owner.st_uid, owner.st_gid
    shared = owner.st_gid != group and owner.st_gid in os.getgroups()
    return ["--user", f"{user}:{group}", *(("--group-add", str(owner.st_gid)) if shared else ())]


def _mount(folder: Path, target: str, *, remote: bool) -> list[str]:
    # `-v` cannot hold a colon, and would make an empty folder on an engine that lacks ours.
    if ":" not in str(folder) and not remote:
        return ["-v", f"{folder}:{target}"]
    fields = io.StringIO()
    csv.writer(fields).writerow(["type=bind", f"source={folder}", f"target={target}"])
    return ["--mount", fields.getvalue().removesuffix("\r\n")]


def _quote(word: str) -> str:
    """Control characters are spelt out, so that the line stays one line and cannot drive a terminal."""
    if word.isprintable():
        return shlex.quote(word)
    plain = bytes(range(32, 127)).translate(None, b"'\\")
    return "$'" + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in os.fsencode(word)) + "'"
