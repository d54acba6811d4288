"""The index of a full tag, which follows from its images alone, and so can be worked out without reading it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from generator.core import labels
from generator.distribution.cache import short
from generator.oci import manifest as oci
from generator.oci.manifest import Manifest
from generator.publish.attachments import REVISION

#: How many places apart, in the order of staging, the architectures of one `publish` are looked for.
_TOGETHER = 4


class Origin(NamedTuple):
    """When an image was first staged, and at which commit if that is known."""

    time: str = ""
    commit: str = ""


class Member(NamedTuple):
    digest: str
    #: Of its manifest.
    size: int
    arch: str
    origin: Origin


def origin_of(annotations: Iterable[Mapping[str, str]]) -> Origin:
    """Goes by the earliest of these attachments."""
    return min((Origin(one.get(oci.CREATED, ""), one.get(REVISION, "")) for one in annotations), default=Origin())


def content(tag: str, members: Sequence[Member]) -> bytes:
    children = [
        {"mediaType": oci.MANIFEST, "digest": one.digest, "size": one.size}
        | {"platform": {"os": "linux", "architecture": one.arch}}
        | ({"annotations": {REVISION: one.origin.commit}} if one.origin.commit else {})
        for one in members
    ]
    latest = max((one.origin for one in members if one.origin.commit), default=None)
    marks = {labels.TAG: tag, oci.FORMAT: oci.FORMAT_VERSION} | ({REVISION: latest.commit} if latest else {})
    return oci.canonical({"schemaVersion": 2, "mediaType": oci.INDEX, "manifests": children, "annotations": marks})


class History:
    """Works out the indexes of past builds from the order in which a repository's images were staged.

    A build's index is mostly the one before it with a later image in place of one or both. A pinned tag holds twelve
    digits of its index's digest, which tell whether a guess is right.
    """

    def __init__(self, origins: Mapping[str, Origin], reach: int) -> None:
        """`origins` are by digest. An image's next build is looked for among the `reach` that were staged after it."""
        self._origins, self._reach = origins, reach
        self._order = sorted(origins, key=origins.__getitem__)
        self._places = {digest: place for place, digest in enumerate(self._order)}

    def indexes(
        self, tag: str, pinned: Mapping[str, str], read: Callable[[str], Manifest | None]
    ) -> Iterator[Manifest]:
        """Finds the indexes of a full tag's pinned tags, which come by their digits. One that no guess fits is read."""
        unknown = dict(pinned)
        while unknown:
            index = read(unknown.pop(next(iter(unknown))))
            while index:
                yield index
                guesses = (content(tag, members) for members in self._successors(index)) if unknown else ()
                found = next((raw for raw in guesses if unknown.pop(short(oci.digest_of(raw)), None)), None)
                index = Manifest.parse(found) if found else None

    def _successors(self, index: Manifest) -> Iterator[list[Member]]:
        """Yields what may have followed an index: with one new image, then with two, the nearest in time first."""
        if not (index.ours and index.children and all(child.digest in self._places for child in index.children)):
            return
        members = [
            Member(
                one.digest, one.size, getattr(one, "platform", {}).get("architecture", ""), self._origins[one.digest]
            )
            for one in index.children
        ]
        places = [self._places[one.digest] for one in members]

        def replaced(member: Member, digest: str) -> Member:
            return member._replace(digest=digest, origin=self._origins[digest])

        for step in range(1, self._reach):
            for at, place in enumerate(places):
                for digest in self._order[place + step : place + step + 1]:
                    yield [*members[:at], replaced(members[at], digest), *members[at + 1 :]]
        for first in range(max(places) + 1, max(places) + self._reach) if len(members) == 2 else ():
            near = self._order[first : first + _TOGETHER]
            for other in near[1:]:
                yield from (list(map(replaced, members, pair)) for pair in permutations((near[0], other)))
