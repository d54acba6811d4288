"""Moves aliases. As with indexes, each is written and then derived again until it is stable."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from generator.core import labels
from generator.core.findings import Finding
from generator.distribution.client import Client, side_by_side
from generator.oci.manifest import Manifest
from generator.publish import tags
from generator.publish.stored import StoredImage, read_if_intact
from generator.publish.tagging import ROUNDS, unstable


@dataclass(frozen=True)
class _Release:
    index: Manifest
    images: Sequence[StoredImage]

    @property
    def name(self) -> str:
        return self.images[0].labels.get(labels.NAME, "")


def update_aliases(
    client: Client, images: Collection[StoredImage], has_failed: Callable[[StoredImage], bool]
) -> tuple[dict[str, str], list[Finding]]:
    """Settles the aliases that `images` are candidates for. Returns the digest of each, and those left alone."""
    wanted_by: dict[str, set[str]] = defaultdict(set)
    for image in images:
        for alias in tags.aliases(image.labels):
            wanted_by[alias].add(image.labels[labels.NAME])
    for _ in range(ROUNDS):
        releases = _best_first(client, {name for names in wanted_by.values() for name in names})
        settled, findings, moved = {}, [], False
        for alias, names in wanted_by.items():
            present = client.manifest(alias)
            if present and (reason := _not_an_alias(alias, present)):
                findings.append(_taken(alias, reason, "Delete that tag to free the alias, or choose another `name`."))
                continue
            holder = _release(client, present) if present else None
            # A free alias goes to the longest name: `app-cpu` has no other short tag, while `app` has.
            owner = holder.name if holder else max(sorted(names), key=len)
            for name in sorted(names - {owner}):
                reason = f"it stands for the entry {owner}, and so cannot stand for {name}"
                findings.append(_taken(alias, reason, "Give one of the two entries another `name`."))
            if owner not in names:
                continue
            for release in releases:
                if release.name != owner or alias not in tags.aliases(release.images[0].labels):
                    continue
                if present and present.digest == release.index.digest:
                    settled[alias] = present.digest
                    break
                if not any(map(has_failed, release.images)):
                    client.put_manifest(release.index, alias)
                    moved = True
                    break
        if not moved:
            return settled, findings
    raise unstable(client, ", ".join(wanted_by))


def _not_an_alias(alias: str, present: Manifest) -> str | None:
    if not present.ours:
        return "this tool did not publish what it points to"
    if not present.children or present.annotations.get(labels.TAG) == alias:
        return "it is another entry's own tag"
    return None


def _taken(alias: str, reason: str, remedy: str) -> Finding:
    return Finding("alias-taken", "warning", f"The alias {alias} is taken: {reason}.", remedy)


def _release(client: Client, index: Manifest) -> _Release | None:
    images = [image for child in index.children if (image := read_if_intact(client, child.digest))]
    return _Release(index, images) if images and len(images) == len(index.children) else None


def _best_first(client: Client, names: Collection[str]) -> list[_Release]:
    """The releases in the whole repository, and not only this run's, whose tags start with one of `names`."""

    def read(tag: str) -> _Release | None:
        index = client.manifest(tag)
        return _release(client, index) if index and index.ours and index.annotations.get(labels.TAG) == tag else None

    related = [tag for tag in tags.full_tags(client.tags()) if tag.startswith(tuple(names))]
    releases = filter(None, side_by_side(read, related))
    return sorted(releases, key=lambda release: tags.rank(release.images[0].labels), reverse=True)
