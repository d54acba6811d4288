"""Makes a Debian base with mmdebstrap, for machines that reach a package mirror but no image registry."""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from filelock import FileLock

from generator.core import labels, progress
from generator.core.errors import MachineError
from generator.core.files import state_dir
from generator.engine import Engine, images
from generator.lock import mirrors
from generator.oci import tar

# What Debian's slim images leave out too. Copyright files stay.
_SLIM = (
    "path-exclude=/usr/share/doc/*",
    "path-include=/usr/share/doc/*/copyright",
    "path-exclude=/usr/share/info/*",
    "path-exclude=/usr/share/locale/*",
    "path-exclude=/usr/share/man/*",
)
_ROOTLESS = (
    "You have no permission to make a base. Without root, mmdebstrap needs the package uidmap, "
    "a range for your user in /etc/subuid and /etc/subgid, and user namespaces."
)


def reference(suite: str, arch: str) -> str:
    """Never the upstream name: this is the same release, but not the same image."""
    return f"localhost/gpu-images-base:{suite}-{arch}"


def bootstrapped_base(engine: Engine, suite: str, arch: str) -> str:
    """The reference of the base, which is made if the engine lacks it."""
    name = reference(suite, arch)
    with FileLock(state_dir("locks") / f"base-{suite}-{arch}"):
        if images.inspect(engine, name) is None:
            with progress.step(f"Bootstrapping Debian {suite} for {arch}"), tempfile.TemporaryDirectory() as folder:
                rootfs = _make_rootfs(Path(folder), suite, arch)
                with _image_archive(rootfs, name, arch).open("rb") as archive:
                    images.load(engine, archive)
    return name


def _make_rootfs(folder: Path, suite: str, arch: str) -> Path:
    if not shutil.which("mmdebstrap"):
        raise MachineError(
            "The base image cannot be pulled, and mmdebstrap, which could make one, is not installed.",
            "Give the engine a registry to pull from, or install mmdebstrap and debian-archive-keyring.",
        )
    rootfs = folder / "layer.tar"
    command = [
        "mmdebstrap",
        "--variant=minbase",
        "--skip=check/qemu",  # The caller has checked for emulation, without needing arch-test.
        f"--architectures={arch}",
        *(f"--dpkgopt={option}" for option in _SLIM),
        # mmdebstrap copies these two from the host.
        '--customize-hook=: >"$1/etc/resolv.conf"; echo localhost >"$1/etc/hostname"',
        suite,
        str(rootfs),
    ]
    if mirror := mirrors.addresses().get("DEBIAN_MIRROR"):
        # The mirror's name stays out of the image. A build puts it back, for its own use.
        sources = f"deb http://mirror.invalid/debian {suite} main"
        command[1:1] = [f'--customize-hook=echo "{sources}" >"$1/etc/apt/sources.list"']
        command.append(mirror)
    # With a fixed time, the same packages give the same layer.
    result = subprocess.run(
        command, env=os.environ | {"SOURCE_DATE_EPOCH": "1"}, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    if result.returncode:
        ending = "\n".join(result.stderr.splitlines()[-15:])
        remedy = (
            _ROOTLESS if "unable to pick chroot mode" in ending else "GPU_IMAGES_DEBIAN_MIRROR names another mirror."
        )
        raise MachineError(f"mmdebstrap failed:\n{ending}", remedy)
    return rootfs


def _image_archive(rootfs: Path, name: str, arch: str) -> Path:
    """A `docker load` archive, since `docker import` cannot set the architecture on every engine."""
    with rootfs.open("rb") as file:
        diff_id = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
    config = {
        "architecture": arch,
        "os": "linux",
        "created": "1970-01-01T00:00:01Z",
        "config": {
            "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
            "Cmd": ["bash"],
            "Labels": {labels.MADE: "base", labels.BASE_ORIGIN: "bootstrapped"},
        },
        "rootfs": {"type": "layers", "diff_ids": [diff_id]},
        "history": [{"created": "1970-01-01T00:00:01Z", "created_by": "mmdebstrap --variant=minbase"}],
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": [rootfs.name]}]
    path = rootfs.with_name("image.tar")
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    path.write_bytes(tar.packed(documents, 0o644))
    with tarfile.open(path, "a") as archive:
        archive.add(rootfs, rootfs.name)
    return path
