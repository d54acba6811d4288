"""The OCI distribution API, for one repository."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import IO, Any, cast

import httpx

from generator.core import labels
from generator.core.errors import MachineError
from generator.core.retrying import TransientError
from generator.distribution.cache import ManifestCache
from generator.distribution.connection import retried
from generator.distribution.session import Session
from generator.oci import manifest as oci
from generator.oci.image import Image, Layer
from generator.oci.manifest import Descriptor, Manifest
from generator.oci.reference import DIGEST, TAG, Repository
from generator.oci.stream import Stream

_ACCEPT = {"Accept": ", ".join([oci.MANIFEST, oci.INDEX, oci.DOCKER_MANIFEST, oci.DOCKER_INDEX])}
#: A registry may be silent for long while it moves a layer into its storage.
_PATIENT = httpx.Timeout(300, connect=15)
_ROUNDS = 20
_SUBJECT_TAG = re.compile(r"sha256-([0-9a-f]{64})(?:\.\w+)?")
#: What registries answer to an upload that is finished, or holds part of an earlier attempt.
_SPOILED = (400, 404, 409, 416)
#: What they answer where they lack the referrers API, and to a write over an immutable tag.
_NO_API = (400, 404, 405, 406)
_IMMUTABLE = (400, 403, 409, 412)


class TagRefused(MachineError):
    """The registry would not move a tag."""


def fallback_tag(digest: str) -> str:
    """Names the tag that lists a digest's referrers in a registry without the referrers API."""
    return digest.replace(":", "-")


def subject_of(tag: str) -> str | None:
    """Finds the digest that a fallback tag, or one of cosign's, belongs to."""
    found = _SUBJECT_TAG.fullmatch(tag)
    return f"sha256:{found[1]}" if found else None


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredImage(Image):
    """An image in a registry."""

    manifest: Manifest

    @cached_property
    def labels(self) -> dict[str, str]:
        """Its config's, under those that its manifest gives an image that was published with `--name`."""
        marks = self.manifest.annotations
        return super().labels | (marks if self.manifest.ours and labels.NAME in marks else {})

    @property
    def tag(self) -> str:
        """The full tag that its labels claim."""
        return self.labels[labels.TAG]

    @property
    def id(self) -> str:
        return f"{self.tag}-{self.arch}"

    @property
    def reference(self) -> str:
        return f"{cast(Client, self.source).repository}@{self.digest}"

    @property
    def compression(self) -> str:
        return self.blobs[0].media_type.removeprefix(oci.LAYER)


class Client(Session, AbstractContextManager["Client"]):
    """One repository, as a source of images and a place to push to. Threads can share it.

    What it reads by digest is checked against the digest.
    """

    def __init__(self, repository: Repository, actions: str = "pull") -> None:
        super().__init__(repository, actions)
        self._blobs: dict[str, bytes] = {}
        self.cache = ManifestCache()
        #: The manifests that the repository has shown to have.
        self._present: set[str] = set()
        #: Called once, before the first write.
        self.before_writing: Callable[[], None] = lambda: None
        self.has_written = False
        #: The bytes of the blobs that were uploaded.
        self.uploaded = 0

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def _call(self, job: str, method: str, path: str | httpx.URL, **options: Any) -> httpx.Response:
        """Sends a request, with retries, to a path in the repository or to a full address."""
        url = self.url.join(f"/v2/{self.repository.name}/").join(path)
        return retried(job, partial(self.send, job, method, url, **options))

    def _find(self, method: str, kind: str, target: str) -> httpx.Response | None:
        """Asks for one of the repository's `blobs` or `manifests`; None where there is none."""
        job = f"{'look up' if method == 'HEAD' else 'read'} {target} in {self.repository}"
        reply = self._call(job, method, f"{kind}/{target}", headers=_ACCEPT if kind == "manifests" else {}, allow=[404])
        if not reply.is_success:
            return None
        if method == "GET" and ":" in target and oci.digest_of(reply.content) != target:
            raise oci.Damaged(f"What {self.repository} sent for {target} has another digest: it is damaged.")
        return reply

    def _pages(self, job: str, path: str, absent: Collection[int] = (404,), **options: Any) -> Iterator[bytes]:
        reply = self._call(job, "GET", path, allow=absent, **options)
        seen: set[httpx.URL] = set()
        while reply.is_success:
            yield reply.content
            if "next" not in reply.links:
                return
            url = reply.url.join(reply.links["next"]["url"])
            if url in seen:
                raise MachineError(f"Could not {job}: the registry's pages go in a circle.")
            seen.add(url)
            reply = self._call(job, "GET", url)

    def tags(self) -> list[str]:
        found: set[str] = set()
        for page in self._pages(f"list the tags of {self.repository}", "tags/list?n=1000"):
            with oci.reading(f"The tag list of {self.repository}"):
                found.update(filter(TAG.fullmatch, json.loads(page).get("tags") or ()))
        return sorted(found)

    def referrers(self, digest: str) -> list[str]:
        """Lists the digests that are attached to one. A registry may have gained the API after the tag was written."""
        return list((self.referrers_by_api(digest) or {}) | self._referrers_by_tag(digest))

    def referrers_by_api(self, digest: str) -> dict[str, Descriptor] | None:
        """None where the registry lacks the API. One that sends us to another host lacks it too."""
        pages = list(self._pages(f"list what is attached to {digest}", f"referrers/{digest}", _NO_API, stay_home=True))
        return {child.digest: child for page in pages for child in Manifest.parse(page).children} if pages else None

    def _referrers_by_tag(self, digest: str) -> dict[str, Descriptor]:
        index = self.manifest(fallback_tag(digest))
        return {child.digest: child for child in index.children} if index else {}

    def put_referrer(self, subject: str, referrer: Manifest) -> None:
        """Writes a manifest that points to `subject`, and lists it under the fallback tag unless the API does."""
        self.put_manifest(referrer)
        if referrer.digest in (self.referrers_by_api(subject) or ()):
            return
        entry = referrer.descriptor(artifactType=referrer.artifact_type, annotations=referrer.annotations)
        # There is no compare-and-swap. Whatever was seen under the tag is put back, until a reread shows it all.
        wanted = {entry.digest: entry}
        for _ in range(_ROUNDS):
            present = self._referrers_by_tag(subject)
            if wanted.keys() <= present.keys():
                return
            wanted = present | wanted
            self.put_manifest(Manifest.make_index(list(wanted.values())), fallback_tag(subject))
        raise MachineError(f"The list of what is attached to {subject} keeps changing.", "Run this again.")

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
                raise TagRefused(refusal.message, f"This tag must be able to move. {refusal.remedy}".strip())
            put()

    def _begin_writing(self) -> None:
        if not self.has_written:
            self.has_written = True
            self.before_writing()

    def delete_manifest(self, digest: str) -> None:
        """Deletes a manifest, and with it all of its tags."""
        self._present.discard(digest)
        self._call(f"delete {digest} from {self.repository}", "DELETE", f"manifests/{digest}", allow=[404])

    def blob(self, descriptor: Descriptor) -> bytes:
        """Reads a small blob, such as a config or an attachment."""
        digest = descriptor.digest
        if digest not in self._blobs:
            reply = self._find("GET", "blobs", digest)
            if reply is None:
                raise oci.Damaged(f"{self.repository} has lost the blob {digest}.")
            self._blobs[digest] = reply.content
        return self._blobs[digest]

    def visit_blobs(self, layers: Sequence[Layer], visit: Callable[[Stream], None]) -> None:
        """Streams each layer past `visit`. After a fault on the way, that layer is shown again from its start."""
        for digest in (layer.blob.digest for layer in layers if layer.blob):
            self._call(f"read {digest} in {self.repository}", "GET", f"blobs/{digest}", visit=visit)

    def image(self, manifest: Manifest) -> StoredImage | None:
        """Reads the image that a manifest describes; None for an index or an attachment."""
        if not (manifest.config and manifest.config.media_type in oci.CONFIGS):
            return None
        with oci.reading(f"The config of {manifest.digest} in {self.repository}"):
            document = json.loads(self.blob(manifest.config))
            image = StoredImage(manifest.digest, document, self, manifest.layers, manifest=manifest)
            return image if image.layers and image.key else None

    def raw_config(self, image: Image) -> bytes:
        assert isinstance(image, StoredImage) and image.manifest.config
        return self.blob(image.manifest.config)

    def has_blob(self, descriptor: Descriptor) -> bool:
        reply = self._find("HEAD", "blobs", descriptor.digest)
        return reply is not None and reply.headers.get("Content-Length") in (None, "0", str(descriptor.size))

    def put_bytes(self, media_type: str, content: bytes) -> Descriptor:
        descriptor = Descriptor(media_type=media_type, digest=oci.digest_of(content), size=len(content))
        self.put_blob(descriptor, io.BytesIO(content))
        return descriptor

    def put_blob(self, descriptor: Descriptor, file: IO[bytes]) -> None:
        """Uploads a blob, unless the repository has it."""
        job = f"push to {self.repository}"
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(descriptor.size)}

        def sent(url: httpx.URL, lapsed: Collection[int]) -> bool:
            # Added by hand, since a signed query must reach the server exactly as it was sent.
            url = url.copy_with(query=b"&".join(filter(None, [url.query, f"digest={descriptor.digest}".encode()])))
            if not self.send(job, "PUT", url, lapsed, headers=headers, content=file, timeout=_PATIENT).is_success:
                return False
            with self._lock:
                self.uploaded += descriptor.size
            return True

        upload: httpx.URL | None = None

        def attempt() -> None:
            nonlocal upload
            # An upload that a fault never reached is still open. One whose answer was lost has arrived.
            if (upload and sent(upload, _SPOILED)) or self.has_blob(descriptor):
                return
            upload = self._begin_upload(job)
            if not sent(upload, [404]):
                raise TransientError("the registry lost the upload")

        retried(job, attempt)

    def mount(self, descriptor: Descriptor, name: str) -> bool:
        """Links a blob of the registry's repository `name` into this one. Returns False if the registry will not."""
        # In a session of its own, so that a login which is refused for `name` does not spoil this one.
        with Client(self.repository, "pull,push") as other, suppress(MachineError, httpx.TransportError):
            job, query = f"mount a layer of {name}", httpx.QueryParams({"mount": descriptor.digest, "from": name})
            reply = other._call(job, "POST", f"blobs/uploads/?{query}")
            if reply.status_code == httpx.codes.CREATED:
                return self.has_blob(descriptor)
            if upload := reply.headers.get("Location"):  # It has begun an ordinary upload instead.
                other.send(job, "DELETE", reply.url.join(upload))
        return False

    def check_push(self) -> None:
        """Opens and cancels an upload, so that a denial comes before minutes of compression."""
        job = f"push to {self.repository}"
        url = self._begin_upload(job)
        with suppress(MachineError, httpx.TransportError):  # One that stays open expires.
            self.send(job, "DELETE", url, allow=range(400, 500))

    def _begin_upload(self, job: str) -> httpx.URL:
        self._begin_writing()
        reply = self._call(job, "POST", "blobs/uploads/")
        with oci.reading(f"The answer of {self.repository.host} to an upload", httpx.InvalidURL):
            return reply.url.join(reply.headers["Location"])
