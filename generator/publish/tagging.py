"""Moves tags. Registries have no compare-and-swap, so each derived tag is written, then derived again, until
it is stable: whoever writes last has then seen what every other publisher did."""

from collections.abc import Callable, Collection, Sequence

from generator.core import labels
from generator.core.errors import MachineError
from generator.core.platform import ARCHES
from generator.distribution.client import Client, StoredImage
from generator.oci.manifest import Manifest
from generator.publish import origin, tags
from generator.publish.stored import read_image

ROUNDS = 20


def current_images(client: Client, tag: str, without: Collection[str] = ()) -> list[StoredImage]:
    """What the per-architecture tags of a full tag point to, but for the ids in `without`."""
    ids = [f"{tag}-{arch}" for arch in ARCHES]
    found = ((name, read_image(client, name)) for name in ids if name not in without)
    return [image for name, image in found if image and image.id == name]


def update_index(
    client: Client, tag: str, sign: Callable[[str], None], has_failed: Callable[[StoredImage], bool]
) -> tuple[Manifest, str]:
    """Makes the full tag an index of its per-architecture tags, less failed images. Returns it, and its pinned tag."""
    pinned: dict[str, str] = {}
    for _ in range(ROUNDS):
        images = [image for image in current_images(client, tag) if not has_failed(image)]
        if not images:
            continue
        index = _index(client, tag, images)
        if index.digest in pinned and client.resolve(tag) == index.digest:
            return index, pinned[index.digest]
        client.put_manifest(index)
        sign(index.digest)
        # The pinned tag first: it is how `prune` finds an index after the full tag has moved on.
        name = tags.find_pinned(client.tags(), tag, index.digest) or tags.pinned_today(tag, index.digest)
        client.put_manifest(index, name)
        client.put_manifest(index, tag)
        pinned[index.digest] = name
    raise unstable(client, tag)


def _index(client: Client, tag: str, images: Sequence[StoredImage]) -> Manifest:
    """Made from what the registry holds alone, so that the same images give the same digest at any commit."""
    commits = origin.revisions(client, images)
    children = []
    for image in images:
        commit = {"annotations": {origin.REVISION: commits[image.digest]}} if image.digest in commits else {}
        children.append(image.manifest.descriptor(platform={"os": "linux", "architecture": image.arch}, **commit))
    latest = {origin.REVISION: list(commits.values())[-1]} if commits else {}
    return Manifest.make_index(children, {labels.TAG: tag} | latest)


def unstable(client: Client, what: str) -> MachineError:
    return MachineError(
        f"{what} in {client.repository} keeps changing.", "Run this again when other publishers are done."
    )
