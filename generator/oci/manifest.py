"""Manifests, indexes and descriptors. What comes from a registry is checked as it is read."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from generator.core.errors import MachineError
from generator.oci.reference import DIGEST

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
CONFIGS = (CONFIG, "application/vnd.docker.container.image.v1+json")
EMPTY = "application/vnd.oci.empty.v1+json"
#: Followed by `gzip` or `zstd`.
LAYER = "application/vnd.oci.image.layer.v1.tar+"
ACCEPTED = (
    MANIFEST,
    INDEX,
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)

#: The annotation on every manifest that this tool publishes; its value is the version of the layout.
FORMAT = "gpu-images.format"
FORMAT_VERSION = "1"
CREATED = "org.opencontainers.image.created"


class Damaged(MachineError):
    """The server answered, but what it holds is malformed or incomplete."""


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def canonical(document: object) -> bytes:
    """The same bytes, and so the same digest, on every machine."""
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


@contextmanager
def reading(what: str, *faults: type[Exception]) -> Iterator[None]:
    """Turns a fault in picking apart a server's document, such as a missing member, into Damaged."""
    caught: tuple[type[Exception], ...] = (ValueError, KeyError, TypeError, AttributeError, RecursionError, *faults)
    try:
        yield
    except caught as error:
        raise Damaged(f"{what} is malformed ({type(error).__name__}: {str(error)[:200]}).") from error


def strings(value: Any) -> dict[str, str]:
    """Labels or annotations, which may be null."""
    return {key: text for key, text in (value or {}).items() if isinstance(text, str)}


@dataclass(frozen=True)
class Descriptor:
    media_type: str
    digest: str
    size: int
    #: Its other members, such as `platform` and `annotations`, kept as they are.
    extra: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, media_type: str, content: bytes) -> "Descriptor":
        return cls(media_type, digest_of(content), len(content))

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Descriptor":
        if not DIGEST.fullmatch(data["digest"]) or not isinstance(data["size"], int):
            raise ValueError("a descriptor has a bad digest or size")
        extra = {key: value for key, value in data.items() if key not in ("mediaType", "digest", "size")}
        return cls(str(data["mediaType"]), data["digest"], data["size"], extra)

    def to_json(self) -> dict[str, Any]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": self.size, **self.extra}


@dataclass(frozen=True)
class Manifest:
    """An image's manifest, an attachment's, or an index."""

    raw: bytes
    media_type: str
    annotations: Mapping[str, str]
    artifact_type: str | None
    config: Descriptor | None
    layers: tuple[Descriptor, ...]
    children: tuple[Descriptor, ...]
    subject: Descriptor | None

    @classmethod
    def parse(cls, raw: bytes) -> "Manifest":
        with reading(f"The manifest {digest_of(raw)}"):
            data = json.loads(raw)
            return cls(
                raw=raw,
                media_type=str(data.get("mediaType") or (INDEX if "manifests" in data else MANIFEST)),
                annotations=strings(data.get("annotations")),
                artifact_type=data.get("artifactType"),
                config=Descriptor.from_json(data["config"]) if "config" in data else None,
                layers=tuple(map(Descriptor.from_json, data.get("layers") or ())),
                children=tuple(map(Descriptor.from_json, data.get("manifests") or ())),
                subject=Descriptor.from_json(data["subject"]) if data.get("subject") else None,
            )

    @classmethod
    def make(
        cls, config: Descriptor, layers: Sequence[Descriptor], annotations: Mapping[str, str], **members: object
    ) -> "Manifest":
        content = {"config": config.to_json(), "layers": [layer.to_json() for layer in layers], **members}
        return cls._make(MANIFEST, content | {"annotations": {**annotations, FORMAT: FORMAT_VERSION}})

    @classmethod
    def make_index(cls, children: Sequence[Descriptor], annotations: Mapping[str, str] | None = None) -> "Manifest":
        """Without annotations it is a plain list of referrers, which other tools write to as well."""
        marks = {} if annotations is None else {"annotations": {**annotations, FORMAT: FORMAT_VERSION}}
        return cls._make(INDEX, {"manifests": [child.to_json() for child in children], **marks})

    @classmethod
    def _make(cls, media_type: str, content: Mapping[str, object]) -> "Manifest":
        return cls.parse(canonical({"schemaVersion": 2, "mediaType": media_type, **content}))

    @property
    def digest(self) -> str:
        return digest_of(self.raw)

    @property
    def ours(self) -> bool:
        return self.annotations.get(FORMAT) == FORMAT_VERSION

    def digest_for(self, arch: str) -> str | None:
        """The digest of an index's Linux image for `arch`, or else its own if it is no index."""
        for child in self.children:
            platform = child.extra.get("platform") or {}
            baseline = platform.get("variant") in (None, "v1", "v8")
            if baseline and (platform.get("os"), platform.get("architecture")) == ("linux", arch):
                return child.digest
        return None if self.children else self.digest

    def descriptor(self, **extra: object) -> Descriptor:
        return Descriptor(self.media_type, self.digest, len(self.raw), extra)
