"""What a repository holds, read without any layer."""

from collections.abc import Mapping
from dataclasses import dataclass

from generator.core import labels
from generator.distribution.client import Client, side_by_side
from generator.oci.reference import Repository
from generator.publish import attachments, tags
from generator.publish.stored import StoredImage, read_if_intact
from generator.verify.evidence import Evidence


@dataclass(frozen=True)
class PublishedImage:
    """One architecture of a release. Everything in it is text from a registry."""

    digest: str
    arch: str
    labels: Mapping[str, str]
    #: The bytes of a cold pull.
    size: int
    #: `gzip` or `zstd`.
    compression: str
    #: When it was built, as its config says.
    created: str
    #: All that is attached for exactly this image, merged. None where nothing is.
    evidence: Evidence | None
    #: Some attached evidence cannot be read, and may hold a failure.
    doubtful: bool = False


@dataclass(frozen=True)
class Release:
    """What a full tag points to."""

    tag: str
    #: Of the index.
    digest: str
    images: tuple[PublishedImage, ...]


@dataclass(frozen=True)
class Listing:
    #: `host/name`, as `docker pull` takes it.
    repository: str
    #: By tag. Only what this tool published.
    releases: tuple[Release, ...]


def read_listing(repository: str) -> Listing:
    """An empty or unknown repository has no releases. Raises InputError for a bad name, else MachineError."""
    with Client(Repository.parse(repository)) as client:
        releases = side_by_side(lambda tag: _release(client, tag), tags.full_tags(client.tags()))
        return Listing(str(client.repository), tuple(filter(None, releases)))


def _release(client: Client, tag: str) -> Release | None:
    index = client.manifest(tag)
    if not (index and index.ours and index.annotations.get(labels.TAG) == tag):
        return None
    images = [image for child in index.children if (image := read_if_intact(client, child.digest))]
    if not images:
        return None
    return Release(tag, index.digest, tuple(_published(client, image) for image in images))


def _published(client: Client, image: StoredImage) -> PublishedImage:
    attached = attachments.read(client, image)
    evidence = None if attached.unreadable else attached.evidence
    facts = (image.digest, image.arch, image.labels, image.size, image.compression, image.created)
    return PublishedImage(*facts, evidence, doubtful=bool(attached.unreadable))
