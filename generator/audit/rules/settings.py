"""Users and variables: what breaks under Kubernetes, Apptainer or `--user`, though it works for the image's author."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from generator.audit import copies
from generator.audit.reading.scanned import ScannedImage
from generator.audit.rules.subject import Subject
from generator.core.findings import Finding, Severity

_USER, _EXPOSED = "user-setup", "gpu-not-exposed"
_WRITE, _ENTER = 2, 1
_GKE = "/usr/local/nvidia/lib64"


@dataclass(frozen=True)
class _User:
    uid: int
    gid: int
    #: None without a passwd entry.
    home: str | None = None

    def may(self, image: ScannedImage, path: str, access: int) -> bool:
        file = image.tree.get(path)
        if file is None or self.uid == 0:
            return file is not None
        return bool(file.mode >> (6 if file.uid == self.uid else 3 if file.gid == self.gid else 0) & access)


def judge(subject: Subject) -> Iterator[Finding]:
    if python := subject.measured.python_path:
        yield from _users(subject, python)
    if subject.gpu_stacks:
        yield from _variables(subject)


def _default_user(image: ScannedImage) -> _User:
    name, _, group = (image.user or "0").partition(":")
    uid, gid = (int(text) if text.isascii() and text.isdigit() and len(text) < 11 else None for text in (name, group))
    for row in (line.split(":") for line in image.tree.text("/etc/passwd").splitlines()):
        if len(row) == 7 and name in (row[0], row[2]) and all(n.isdecimal() and len(n) < 11 for n in row[2:4]):
            return _User(int(row[2]), int(row[3]) if gid is None else gid, row[5])
    return _User(uid or 0, gid or 0)


def _users(subject: Subject, python: str) -> Iterator[Finding]:
    image, user = subject.image, _default_user(subject.image)
    if user.uid and user.home is None and "USER" not in {*image.env, *subject.startup.variables}:
        message = f"The user {user.uid} has no passwd entry, so PyTorch and others fail with KeyError in getpwuid()."
        yield Finding(_USER, "warning", message, "Add the user, or set USER.")
    home = image.env.get("HOME") or user.home or "/"
    if user.uid and not user.may(image, home, _WRITE) and "HOME" not in subject.startup.variables:
        message = f"The user {user.uid} cannot write to its home, {home}, where caches go."
        yield Finding(_USER, "warning", message, "Give it a home of its own, and set HOME.")
    stranger = user if user.uid else _User(65534, 65534)
    real = image.tree.resolve(python) or python
    folders = [path[:index] for path in (python, real) for index in range(1, len(path)) if path[index] == "/"]
    if closed := next((folder for folder in folders if not stranger.may(image, folder, _ENTER)), None):
        severity: Severity = "error" if user.uid else "warning"
        who = f"The user {user.uid}" if user.uid else "A user other than root"
        message = f"{who} cannot start Python: {real} lies under {closed}, which is closed to it."
        yield Finding(_USER, severity, message, "Install Python under /opt.")
    if subject.installs and not {"PYTHONNOUSERSITE", "PYTHONUSERBASE"} & set(image.env):
        message = "Under Apptainer, packages in the host's ~/.local replace the image's."
        yield Finding(_USER, "info", message, "Set PYTHONNOUSERSITE=1.")


def _variables(subject: Subject) -> Iterator[Finding]:
    image = subject.image
    if _GKE not in image.folders_in("LD_LIBRARY_PATH"):
        message = f"LD_LIBRARY_PATH lacks {_GKE}, where GKE mounts the driver without running ldconfig."
        yield Finding(_EXPOSED, "warning", message, "Add it with ENV.")
    devices = image.env.get("NVIDIA_VISIBLE_DEVICES")
    if devices == "all":
        message = "NVIDIA_VISIBLE_DEVICES=all gives every GPU of a Kubernetes node to a pod that asked for none."
        yield Finding("gpu-visibility", "info", message, "Set it to `void` in such pods.")
    elif not devices:
        message = "NVIDIA_VISIBLE_DEVICES is not set, so `--runtime nvidia` alone brings no GPU."
        yield Finding("gpu-visibility", "info", message, "Ask for one with --gpus or a CDI device.")
    capabilities = set((image.env.get("NVIDIA_DRIVER_CAPABILITIES") or "compute").split(","))
    if not capabilities & {"compute", "all"}:
        message = "NVIDIA_DRIVER_CAPABILITIES lacks `compute`, so the container toolkit leaves out libcuda."
        yield Finding(_EXPOSED, "warning", message, "Set it to compute,utility.")
    video = ("libnvcuvid.so.1", "libnvidia-encode.so.1")
    users = (path for path, elf in image.binaries.items() if any(name in elf.needed for name in video))
    user = next((path for path in users if not copies.SET_ASIDE.search(path)), None)
    if user and not capabilities & {"video", "all"}:
        message = f"{posixpath.basename(user)} needs the driver's video libraries, which are left out by default."
        yield Finding(_EXPOSED, "warning", message, "Add `video` to NVIDIA_DRIVER_CAPABILITIES.")
