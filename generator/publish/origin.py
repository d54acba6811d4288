"""Which matrix and commit an image came from. Attachments say so, since neither may change the image's digest."""

import hashlib
import os
import re
import socket
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from generator.distribution.client import Client, StoredImage
from generator.oci import manifest as oci
from generator.oci.manifest import Manifest
from generator.publish import attachments

MATRIX = "gpu-images.matrix"
REVISION = "org.opencontainers.image.revision"
#: An attachment with nothing but the MATRIX annotation, for an image whose SBOM names another matrix or none.
CLAIM = "application/vnd.gpu-images.matrix.v1+json"
#: The scheme, login and `.git`, in which two clones of one repository can differ.
_SPELLING = re.compile(r"^(\w+://)?([^/]*@)?|(\.git)?/*$")


def matrix_id(path: Path) -> str:
    """A hash of the file's place in its git remote, and so the same in every clone; else of its place on this host."""
    path = path.resolve()
    place = f"{socket.gethostname()} {path}"
    with suppress(FileNotFoundError, subprocess.CalledProcessError):
        remote = _SPELLING.sub("", _git(path.parent, "config", "--get", "remote.origin.url")).replace(":", "/")
        place = f"{remote.lower()} {_git(path.parent, 'rev-parse', '--show-prefix')}{path.name}"
    return hashlib.sha256(os.fsencode(place)).hexdigest()[:16]


def _git(folder: Path, *arguments: str) -> str:
    return os.fsdecode(subprocess.check_output(["git", *arguments], cwd=folder, stderr=subprocess.DEVNULL)).strip()


def annotations(matrix: str) -> dict[str, str]:
    """For the SBOM of an image that is staged for the first time."""
    commit = os.environ.get("GITHUB_SHA")
    return {MATRIX: matrix} | ({REVISION: commit} if commit else {})


def matrices(attached: Iterable[Manifest]) -> set[str]:
    """The ids of the matrices that have staged an image with these attachments."""
    return {manifest.annotations[MATRIX] for manifest in attached if MATRIX in manifest.annotations}


def claim(client: Client, image: StoredImage, matrix: str) -> None:
    if matrix not in matrices(attachments.manifests_of(client, image.digest)):
        attachments.attach(client, image, CLAIM, b"{}", {MATRIX: matrix})


def revisions(client: Client, images: Iterable[StoredImage]) -> dict[str, str]:
    """By digest, the commit that first staged each image, where one is known. The latest comes last."""
    found = []
    for image in images:
        attached = attachments.manifests_of(client, image.digest)
        sboms = [one.annotations for one in attached if one.artifact_type == attachments.SBOM]
        if sboms:
            found.append((*min((one.get(oci.CREATED, ""), one.get(REVISION, "")) for one in sboms), image.digest))
    return {digest: commit for _, commit, digest in sorted(found) if commit}
