"""Moves aliases. As with indexes, each is written and then derived again until it is stable."""

from collections import defaultdict
from collections.abc import Callable, Collection

from generator.core import labels
from generator.core.findings import Finding
from generator.distribution.client import Client, StoredImage
from generator.oci.manifest import Manifest
from generator.publish import tags
from generator.publish.stored import Release, read_releases
from generator.publish.tagging import ROUNDS, unstable


def update_aliases(
    client: Client, images: Collection[StoredImage], has_failed: Callable[[StoredImage], bool]
) -> tuple[dict[str, str], list[Finding]]:
    """Settles the aliases that `images` are candidates for. Returns the digest of each, and those left alone."""
    wanted_by: dict[str, set[str]] = defaultdict(set)
    for image in images:
        for alias in tags.aliases(image):
            wanted_by[alias].add(image.labels[labels.NAME])
    for _ in range(ROUNDS):
        # Among everything in the repository, and not only this run's images.
        related = read_releases(client, tuple(name for names in wanted_by.values() for name in names))
        releases = sorted(filter(_is_whole, related), key=lambda release: tags.rank(release.images[0]), reverse=True)
        settled, findings, moved = {}, [], False
        for alias, names in wanted_by.items():
            present = client.manifest(alias)
            if present and (reason := _not_an_alias(alias, present)):
                findings.append(_taken(alias, reason, "Delete that tag to free the alias, or choose another `name`."))
                continue
            holder = Release.of(client, present) if present else None
            # A free alias goes to the longest name: `app-cpu` has no other short tag, while `app` has.
            owner = _name(holder) if holder and _is_whole(holder) else max(sorted(names), key=len)
            for name in sorted(names - {owner}):
                reason = f"it stands for the entry {owner}, and so cannot stand for {name}"
                findings.append(_taken(alias, reason, "Give one of the two entries another `name`."))
            if owner not in names:
                continue
            for release in releases:
                if _name(release) != owner or alias not in tags.aliases(release.images[0]):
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


def _is_whole(release: Release) -> bool:
    return len(release.images) == len(release.index.children)


def _name(release: Release) -> str:
    return release.images[0].labels.get(labels.NAME, "")
