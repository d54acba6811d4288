"""Manifests, indexes and descriptors. What comes from a registry is checked as it is read."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, StrictInt
from pydantic.alias_generators import to_camel

from generator.core.errors import MachineError
from generator.oci.reference import DIGEST

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
CONFIGS = (CONFIG, "application/vnd.docker.container.image.v1+json")
EMPTY = "application/vnd.oci.empty.v1+json"
#: Followed by `gzip` or `zstd`.
LAYER = "application/vnd.oci.image.layer.v1.tar+"
DOCKER_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
DOCKER_INDEX = "application/vnd.docker.distribution.manifest.list.v2+json"

#: The annotation on every manifest that this tool publishes; its value is the version of the layout.
FORMAT = "gpu-images.format"
FORMAT_VERSION = "1"
CREATED = "org.opencontainers.image.created"


class Damaged(MachineError):
    """The server answered, but what it holds is malformed or incomplete."""


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def canonical(document: object) -> bytes:
    """Writes JSON with the same bytes, and so the same digest, on every machine."""
    as_members = partial(Descriptor.model_dump, by_alias=True)
    return json.dumps(document, sort_keys=True, separators=(",", ":"), default=as_members).encode()


@contextmanager
def reading(what: str, *faults: type[Exception]) -> Iterator[None]:
    """Turns a fault in picking apart a server's document, such as a missing member, into Damaged."""
    caught: tuple[type[Exception], ...] = (ValueError, KeyError, TypeError, AttributeError, RecursionError, *faults)
    try:
        yield
    except caught as error:
        raise Damaged(f"{what} is malformed ({type(error).__name__}: {str(error)[:200]}).") from error


def strings(value: Any) -> dict[str, str]:
    """Reads labels or annotations, which may be null."""
    return {key: text for key, text in (value or {}).items() if isinstance(text, str)}


class Descriptor(BaseModel, frozen=True, extra="allow", alias_generator=to_camel, populate_by_name=True):
    """Points to a blob or a manifest. Other members, such as `platform` and `annotations`, are kept as they are."""

    media_type: str
    digest: str = Field(pattern=f"^{DIGEST.pattern}$")
    size: StrictInt


class Manifest(BaseModel, frozen=True, alias_generator=to_camel):
    """An image's manifest, an attachment's, or an index."""

    raw: bytes
    media_type: str
    annotations: Annotated[dict[str, str], BeforeValidator(strings)] = Field(default_factory=dict)
    artifact_type: str | None = None
    config: Descriptor | None = None
    layers: tuple[Descriptor, ...] = ()
    children: tuple[Descriptor, ...] = Field((), alias="manifests")
    subject: Descriptor | None = None

    @classmethod
    def parse(cls, raw: bytes) -> "Manifest":
        with reading(f"The manifest {digest_of(raw)}"):
            document = json.loads(raw)
            present = {name: value for name, value in document.items() if value}
            implied_type = INDEX if "manifests" in document else MANIFEST
            return cls.model_validate({"mediaType": implied_type, **present, "raw": raw})

    @classmethod
    def make(
        cls, config: Descriptor, layers: Sequence[Descriptor], annotations: Mapping[str, str], **members: object
    ) -> "Manifest":
        members |= {"config": config, "layers": layers, "annotations": {**annotations, FORMAT: FORMAT_VERSION}}
        return cls.parse(canonical({"schemaVersion": 2, "mediaType": MANIFEST, **members}))

    @classmethod
    def make_index(cls, children: Sequence[Descriptor], annotations: Mapping[str, str] | None = None) -> "Manifest":
        """Makes an index. Without annotations it is a plain list of referrers, which other tools write to as well."""
        marks = {} if annotations is None else {"annotations": {**annotations, FORMAT: FORMAT_VERSION}}
        return cls.parse(canonical({"schemaVersion": 2, "mediaType": INDEX, "manifests": children, **marks}))

    @property
    def digest(self) -> str:
        return digest_of(self.raw)

    @property
    def ours(self) -> bool:
        return self.annotations.get(FORMAT) == FORMAT_VERSION

    def digest_for(self, arch: str) -> str | None:
        """Finds the digest of an index's Linux image for `arch`. A manifest that is no index gives its own."""
        for child in self.children:
            platform = getattr(child, "platform", None) or {}
            baseline = platform.get("variant") in (None, "v1", "v8")
            if baseline and (platform.get("os"), platform.get("architecture")) == ("linux", arch):
                return child.digest
        return None if self.children else self.digest

    def descriptor(self, **extra: object) -> Descriptor:
        return Descriptor(media_type=self.media_type, digest=self.digest, size=len(self.raw), **extra)
