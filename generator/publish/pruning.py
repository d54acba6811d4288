"""Retention: what may be deleted from a repository, and in which order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from generator.core import labels, progress
from generator.core.parallel import parallel_map
from generator.distribution import github
from generator.distribution.client import Client, fallback_tag, subject_of
from generator.oci import manifest as oci
from generator.oci.manifest import Manifest
from generator.oci.reference import Repository
from generator.publish import attachments, tags
from generator.publish.signing import is_our_signature, signature_tag
from generator.publish.stored import read_image

#: For how long a staged image may wait for its test and promotion.
STAGING_GRACE = timedelta(days=7)
_SOURCE = "org.opencontainers.image.source"


@dataclass(frozen=True)
class Deletion:
    digest: str
    #: `index`, `image`, `attachment`, `signature` or `referrers`.
    kind: str
    #: The tag or id of what it is, or belongs to.
    name: str


def plan(client: Client, keep: int, now: datetime | None = None) -> list[Deletion]:
    """Lists what may be deleted, in an order that leaves every tag on a whole image, wherever the deleting stops."""
    names = client.tags()
    tagged = {name: one for name, one in zip(names, parallel_map(client.manifest, names), strict=True) if one}
    builds = {one.digest: one for name, one in tagged.items() if _is_build(name, one)}
    subjects = {subject for name in tagged if (subject := subject_of(name))}
    promoted = {child.digest for index in builds.values() for child in index.children}
    digests = sorted(promoted | subjects)
    images = {one.digest: one for one in parallel_map(lambda digest: read_image(client, digest), digests) if one}
    attached = dict(zip(images, parallel_map(lambda one: attachments.manifests_of(client, one), images), strict=True))
    staged_at, series = {}, {}
    for digest, image in images.items():
        staged_at[digest] = min((one.annotations.get(oci.CREATED, "") for one in attached[digest]), default="")
        # It is a build of its id in each matrix that staged it, or else in its source repository.
        owners = attachments.matrices(attached[digest]) or {image.labels.get(_SOURCE, "")}
        series[digest] = [f"{image.id} {owner}" for owner in owners]

    # Every tag but a pinned one holds what it points to: the full tags, the aliases, and whatever others made.
    roots = [one for name, one in tagged.items() if not _is_build(name, one) and not subject_of(name)]
    roots += _newest(builds.values(), series, staged_at, keep)
    since = (now or datetime.now(UTC)) - STAGING_GRACE
    for digest, image in images.items():
        is_new = digest not in promoted and staged_at[digest] > f"{since:%Y-%m-%dT%H:%M:%S}"
        note = tagged.get(attachments.staged_tag(digest))
        if is_new or (note and note.annotations.get(attachments.STAGED_DAY, "") >= f"{since:%Y-%m-%d}"):
            roots.append(image.manifest)
    kept = _reachable(client, roots)

    deletions = []
    for name, index in tagged.items():
        if _is_build(name, index) and index.digest not in kept:
            deletions += [Deletion(index.digest, "index", name), *_attached_to(client, index.digest, name)]
    for digest, image in images.items():
        if digest not in kept:
            deletions += [Deletion(digest, "image", image.id), *_attached_to(client, digest, image.id)]
    # What an interrupted run left of something that it had already deleted.
    for digest in sorted(subjects - images.keys() - builds.keys()):
        if client.resolve(digest) is None:
            deletions += _attached_to(client, digest, digest)
    return list({one.digest: one for one in deletions if one.digest not in kept}.values())


def _is_build(name: str, manifest: Manifest) -> bool:
    return manifest.ours and tags.is_pinned(name, manifest.annotations.get(labels.TAG, ""), manifest.digest)


def _newest(
    indexes: Iterable[Manifest], series: Mapping[str, Sequence[str]], staged_at: Mapping[str, str], keep: int
) -> list[Manifest]:
    """Finds, for each of the newest builds of every series, the newest index that holds it."""

    def age(index: Manifest) -> list[str]:
        return sorted((staged_at.get(child.digest, "") for child in index.children), reverse=True)

    holders = {child.digest: index for index in sorted(indexes, key=age) for child in index.children}
    by_series = defaultdict(list)
    for digest in sorted(holders.keys() & series.keys(), key=lambda digest: (staged_at[digest], digest), reverse=True):
        for name in series[digest]:
            by_series[name].append(holders[digest])
    return [index for newest_first in by_series.values() for index in newest_first[:keep]]


def _reachable(client: Client, roots: Iterable[Manifest]) -> set[str]:
    found: set[str] = set()
    pending = list(roots)
    while pending:
        manifest = pending.pop()
        found.add(manifest.digest)
        for child in manifest.children:
            # Another tool's index may hold further indexes.
            if child.digest not in found and not manifest.ours and (below := client.manifest(child.digest)):
                pending.append(below)
            found.add(child.digest)
    return found


def _attached_to(client: Client, digest: str, name: str) -> Iterator[Deletion]:
    """Lists our attachments and signatures. What others attached stays, and so does the list that names it."""
    ours = {manifest.digest for manifest in attachments.manifests_of(client, digest)}
    for signed in (digest, *sorted(ours)):
        signatures = client.manifest(signature_tag(signed))
        if signatures and signatures.layers and all(is_our_signature(client, layer) for layer in signatures.layers):
            yield Deletion(signatures.digest, "signature", name)
    yield from (Deletion(attachment, "attachment", name) for attachment in sorted(ours))
    if (note := client.manifest(attachments.staged_tag(digest))) and note.ours:
        yield Deletion(note.digest, "attachment", name)
    listing = client.manifest(fallback_tag(digest))
    if listing and listing.children:
        # Ours are known by their annotations too, since their manifests may be deleted already.
        marks = (oci.strings(getattr(one, "annotations", None)) for one in listing.children if one.digest not in ours)
        if all(mark.get(oci.FORMAT) == oci.FORMAT_VERSION for mark in marks):
            yield Deletion(listing.digest, "referrers", name)


def prune(repository: Repository, keep: int, *, delete: bool) -> list[Deletion]:
    with Client(repository, "pull,push,delete" if delete and repository.host != github.HOST else "pull") as client:
        deletions = plan(client, keep)
        if delete and deletions:
            deleter = github.Packages(repository) if repository.host == github.HOST else client
            with progress.step(f"Deleting {len(deletions)} manifests from {repository}"):
                for deletion in deletions:
                    deleter.delete_manifest(deletion.digest)
    return deletions
