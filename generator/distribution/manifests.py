"""Reads and writes a repository's manifests and tags."""

import json
from functools import partial

from generator.core.errors import MachineError
from generator.core.retrying import TransientError
from generator.distribution.cache import ManifestCache
from generator.distribution.endpoint import Endpoint
from generator.oci import manifest as oci
from generator.oci.manifest import Manifest
from generator.oci.reference import DIGEST, TAG, Repository

#: What registries answer to a write over an immutable tag.
_IMMUTABLE = (400, 403, 409, 412)
USE_REVISIONS = "Allow tags to move, or pass --immutable-tags, which writes no tag twice."


class TagRefused(MachineError):
    """The registry would not move a tag."""


class Manifests(Endpoint):
    def __init__(self, repository: Repository, actions: str = "pull") -> None:
        super().__init__(repository, actions)
        self.cache = ManifestCache()
        #: The manifests that the repository has shown to have.
        self._present: set[str] = set()

    def tags(self) -> list[str]:
        found: set[str] = set()
        for page in self._pages(f"list the tags of {self.repository}", "tags/list?n=1000"):
            with oci.reading(f"The tag list of {self.repository}"):
                found.update(filter(TAG.fullmatch, json.loads(page).get("tags") or ()))
        return sorted(found)

    def manifest(self, target: str) -> Manifest | None:
        """Finds a manifest by tag or digest; None where there is none. One in the cache is only looked up."""
        if ":" not in target:
            digest = self.resolve(target)
            return (self.cache.get(digest) or self.read_manifest(target)) if digest else None
        if known := self.cache.get(target):
            return known if target in self._present or self.resolve(target) else None
        return self.read_manifest(target)

    def read_manifest(self, target: str) -> Manifest | None:
        """Reads a manifest from the registry itself, in one request."""
        reply = self._find("GET", "manifests", target)
        if reply is None:
            return None
        self._present.add(oci.digest_of(reply.content))
        return self.cache.add(Manifest.parse(reply.content))

    def resolve(self, target: str) -> str | None:
        """Looks up the digest of a manifest, by a request that registries do not count as a pull."""
        reply = self._find("HEAD", "manifests", target)
        if reply and (digest := DIGEST.fullmatch(reply.headers.get("Docker-Content-Digest", ""))):
            self._present.add(digest[0])
            return digest[0]
        manifest = self.read_manifest(target) if reply else None
        return manifest.digest if manifest else None

    def put_manifest(self, manifest: Manifest, tag: str | None = None) -> None:
        """Writes a manifest, unless the tag or digest already has it."""
        target = tag or manifest.digest
        self.cache.add(manifest)
        if (present := self.resolve(target)) == manifest.digest:
            return
        self._begin_writing()
        job, headers = f"write {target} to {self.repository}", {"Content-Type": manifest.media_type}
        put = partial(self._call, job, "PUT", f"manifests/{target}", headers=headers, content=manifest.raw)
        if not (reply := put(allow=_IMMUTABLE if present else ())).is_success:
            refusal = self.refusal(job, reply)
            if not isinstance(refusal, TransientError):
                raise TagRefused(
                    refusal.message, f"This tag must be able to move. {USE_REVISIONS} {refusal.remedy}".strip()
                )
            put()

    def delete_manifest(self, digest: str) -> None:
        """Deletes a manifest, and with it all of its tags."""
        self._present.discard(digest)
        self._call(f"delete {digest} from {self.repository}", "DELETE", f"manifests/{digest}", allow=[404])
