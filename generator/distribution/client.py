"""The OCI distribution API, for one repository."""

import io
import json
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Self

import httpx

from generator.core import labels
from generator.core.errors import MachineError
from generator.core.retrying import TransientError
from generator.distribution.retrying import retried
from generator.distribution.session import Reply, Session
from generator.oci import manifest as oci
from generator.oci.image import Image, Layer
from generator.oci.manifest import Descriptor, Manifest
from generator.oci.reference import DIGEST, TAG, Repository
from generator.oci.stream import Stream

_ACCEPT = {"Accept": ", ".join(oci.ACCEPTED)}
_CHUNK = 1 << 20
#: What registries answer to an upload that is finished, or holds part of an earlier attempt.
_SPOILED = (400, 404, 409, 416)


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredImage(Image):
    """An image in a registry."""

    manifest: Manifest

    @property
    def tag(self) -> str:
        """The full tag that its labels claim."""
        return self.labels[labels.TAG]

    @property
    def id(self) -> str:
        return f"{self.tag}-{self.arch}"

    @property
    def compression(self) -> str:
        return self.blobs[0].media_type.removeprefix(oci.LAYER)


class Client:
    """One repository, as a source of images and a place to push to. Threads can share it.

    What it reads by digest is checked against the digest.
    """

    def __init__(self, repository: Repository, actions: str = "pull") -> None:
        self.repository = repository
        self._session = Session(repository, actions)
        self.connection = self._session.connection
        self._blobs: dict[str, bytes] = {}
        self._counting = threading.Lock()
        #: The bytes of the blobs that were uploaded.
        self.uploaded = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.http.close()

    def _call(self, job: str, method: str, url: httpx.URL, **options: Any) -> Reply:
        return retried(job, partial(self._session.send, job, method, url, **options))

    def tags(self) -> list[str]:
        found: set[str] = set()
        for page in self._pages(f"list the tags of {self.repository}", "tags/list?n=1000"):
            with oci.reading(f"The tag list of {self.repository}"):
                found.update(filter(TAG.fullmatch, json.loads(page).get("tags") or ()))
        return sorted(found)

    def referrers(self, digest: str) -> list[Descriptor] | None:
        """Lists what is attached to a digest; None where the registry lacks the referrers API."""
        pages = list(self._pages(f"list what is attached to {digest}", f"referrers/{digest}", absent=(400, 404, 405)))
        return [child for page in pages for child in Manifest.parse(page).children] if pages else None

    def _pages(self, job: str, path: str, absent: tuple[int, ...] = (404,)) -> Iterator[bytes]:
        url: httpx.URL | None = self._session.url(path)
        seen: set[httpx.URL] = set()
        while url:
            if url in seen:
                raise MachineError(f"Could not {job}: the registry's pages go in a circle.")
            reply = self._call(job, "GET", url, allow=() if seen else absent)
            if reply.status in absent:
                return
            seen.add(url)
            yield reply.content
            url = reply.next_page

    def manifest(self, target: str) -> Manifest | None:
        """Reads a manifest by tag or digest; None where there is none."""
        url = self._session.url(f"manifests/{target}")
        reply = self._call(f"read {target} in {self.repository}", "GET", url, headers=_ACCEPT, allow=[404])
        if reply.status == httpx.codes.NOT_FOUND:
            return None
        return Manifest.parse(self._matching(target, reply.content) if ":" in target else reply.content)

    def resolve(self, target: str) -> str | None:
        """The digest of a manifest, by a request that registries do not count as a pull."""
        url = self._session.url(f"manifests/{target}")
        reply = self._call(f"look up {target} in {self.repository}", "HEAD", url, headers=_ACCEPT, allow=[404])
        if reply.status == httpx.codes.NOT_FOUND:
            return None
        digest: str = reply.headers.get("Docker-Content-Digest", "")
        if DIGEST.fullmatch(digest):
            return digest
        manifest = self.manifest(target)
        return manifest.digest if manifest else None

    def put_manifest(self, manifest: Manifest, tag: str | None = None) -> None:
        """Writes a manifest, unless the tag or digest already has it."""
        target = tag or manifest.digest
        if self.resolve(target) != manifest.digest:
            url, headers = self._session.url(f"manifests/{target}"), {"Content-Type": manifest.media_type}
            self._call(f"write {target} to {self.repository}", "PUT", url, headers=headers, body=manifest.raw)

    def delete_manifest(self, digest: str) -> None:
        """Deletes a manifest, and with it all of its tags."""
        url = self._session.url(f"manifests/{digest}")
        self._call(f"delete {digest} from {self.repository}", "DELETE", url, allow=[404])

    def blob(self, descriptor: Descriptor) -> bytes:
        """Reads a small blob, such as a config or an attachment."""
        digest = descriptor.digest
        if digest not in self._blobs:
            url = self._session.url(f"blobs/{digest}")
            reply = self._call(f"read {digest} in {self.repository}", "GET", url, allow=[404])
            if reply.status == httpx.codes.NOT_FOUND:
                raise oci.Damaged(f"{self.repository} has lost the blob {digest}.")
            self._blobs[digest] = self._matching(digest, reply.content)
        return self._blobs[digest]

    def visit_blobs(self, layers: Sequence[Layer], visit: Callable[[Stream], None]) -> None:
        """Streams each layer past `visit`. After a fault on the way, that layer is shown again from its start."""
        for digest in (layer.blob.digest for layer in layers if layer.blob):
            self._call(f"read {digest} in {self.repository}", "GET", self._session.url(f"blobs/{digest}"), visit=visit)

    def image(self, manifest: Manifest) -> "StoredImage | None":
        """The image that a manifest describes; None for an index or an attachment."""
        if not (manifest.config and manifest.config.media_type in oci.CONFIGS):
            return None
        with oci.reading(f"The config of {manifest.digest} in {self.repository}"):
            document = json.loads(self.blob(manifest.config))
            image = StoredImage(manifest.digest, document, self, manifest.layers, manifest=manifest)
            return image if image.layers and image.key else None

    def raw_config(self, image: Image) -> bytes:
        assert isinstance(image, StoredImage) and image.manifest.config
        return self.blob(image.manifest.config)

    def _matching(self, digest: str, content: bytes) -> bytes:
        if oci.digest_of(content) != digest:
            raise oci.Damaged(f"What {self.repository} sent for {digest} has another digest: it is damaged.")
        return content

    def has_blob(self, descriptor: Descriptor) -> bool:
        url = self._session.url(f"blobs/{descriptor.digest}")
        reply = self._call(f"look up a blob in {self.repository}", "HEAD", url, allow=[404])
        length = reply.headers.get("Content-Length")
        return reply.status != httpx.codes.NOT_FOUND and length in (None, "0", str(descriptor.size))

    def put_bytes(self, media_type: str, content: bytes) -> Descriptor:
        descriptor = Descriptor.of(media_type, content)
        self.put_blob(descriptor, io.BytesIO(content))
        return descriptor

    def put_blob(self, descriptor: Descriptor, file: IO[bytes]) -> None:
        """Uploads a blob, unless the repository has it."""
        job = f"push to {self.repository}"
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(descriptor.size)}

        def body() -> Iterator[bytes]:
            file.seek(0)
            return iter(partial(file.read, _CHUNK), b"")

        def sent(url: httpx.URL, lapsed: Collection[int]) -> bool:
            # Added by hand, since a signed query must reach the server exactly as it was sent.
            url = url.copy_with(query=b"&".join(filter(None, [url.query, f"digest={descriptor.digest}".encode()])))
            if self._session.send(job, "PUT", url, headers=headers, body=body, allow=lapsed).status in lapsed:
                return False
            with self._counting:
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

    def check_push(self) -> None:
        """Opens and cancels an upload, so that a denial comes before minutes of compression."""
        job = f"push to {self.repository}"
        url = self._begin_upload(job)
        with suppress(MachineError, httpx.TransportError):  # One that stays open expires.
            self._session.send(job, "DELETE", url, allow=range(400, 500))

    def _begin_upload(self, job: str) -> httpx.URL:
        reply = self._call(job, "POST", self._session.url("blobs/uploads/"))
        with oci.reading(f"The answer of {self.repository.host} to an upload", httpx.InvalidURL):
            return reply.url.join(reply.headers["Location"])
