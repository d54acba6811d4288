"""The images that deployments run, which `prune` must keep."""

import sys
from pathlib import Path

from generator.core.errors import InputError
from generator.oci.reference import DIGEST, Reference


def read_keep_list(path: Path) -> set[str]:
    """Reads the tags and digests in a file, or in stdin for `-`. Repositories do not count: a mirror has its own."""
    try:
        text = sys.stdin.read() if str(path) == "-" else path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read the keep-list {path}: {error.strerror}.") from error
    targets = set()
    for number, line in enumerate(text.splitlines(), 1):
        for word in line.partition("#")[0].split():
            name = word.removeprefix("docker-pullable://").removeprefix("docker://")  # As Kubernetes reports them.
            try:
                targets.add(name if DIGEST.fullmatch(name) else Reference.parse(name).as_pulled().target)
            except InputError as error:
                remedy = "Give REPOSITORY@DIGEST, REPOSITORY:TAG or a digest."
                raise InputError(f"{path}:{number}: {error.message}", remedy) from error
    if not targets:
        raise InputError(f"The keep-list {path} names no image.", "If nothing is deployed, leave --keep-list out.")
    return targets
