"""An image and its layers, from wherever they come: the engine, a registry or an archive."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

from generator.core import labels
from generator.core.platform import NO_CUDA
from generator.oci.manifest import Descriptor
from generator.oci.stream import Malformed, Stream, decompressed

T = TypeVar("T")

#: The OCI run-time config and Docker's additions to it. Engines add further fields, which differ by version.
_CONFIG = ("User", "Env", "Entrypoint", "Cmd", "WorkingDir", "Labels", "StopSignal", "Shell", "OnBuild")
_CONFIG_SETS = ("ExposedPorts", "Volumes")


@dataclass(frozen=True)
class Layer:
    #: The digest of its plain tar.
    diff_id: str
    #: Its compressed form, where the source has one.
    blob: Descriptor | None = None


class Source(Protocol):
    """Where an image's bytes are."""

    def visit_blobs(self, layers: Sequence[Layer], visit: Callable[[Stream], None]) -> None:
        """Shows `visit` each of these layers, plain or compressed, in any order. It may show other blobs too."""

    def raw_config(self, image: "Image") -> bytes:
        """The config, byte for byte."""


@dataclass(frozen=True, eq=False)
class Image:
    """A member of the config that has the wrong type counts as absent."""

    #: What its source knows it by: the engine's id, or the manifest's digest.
    digest: str
    #: The OCI config. From the engine it has no history, which only `raw_config` gives.
    document: Mapping[str, Any] = field(repr=False)
    source: Source
    #: In the order of the layers, where the source has them.
    blobs: tuple[Descriptor, ...] = ()
    #: The names under which the engine pulled it, each with a digest.
    repo_digests: tuple[str, ...] = ()
    #: Gives the commands of its history, oldest first, where `raw_config` would cost a pass over the image.
    list_steps: Callable[[], list[str]] | None = field(default=None, repr=False)

    @property
    def os(self) -> str:
        return member(self.document, "os", str) or "linux"

    @property
    def arch(self) -> str:
        return member(self.document, "architecture", str) or "amd64"

    @property
    def config(self) -> dict[str, Any]:
        """The run-time config: Env, Entrypoint, Cmd, User, Labels and the like."""
        return member(self.document, "config", dict)

    @cached_property
    def labels(self) -> dict[str, str]:
        return {key: str(value) for key, value in member(self.config, "Labels", dict).items()}

    @cached_property
    def env(self) -> dict[str, str]:
        return dict(variable.partition("=")[::2] for variable in self.words("Env"))

    def words(self, key: str) -> list[str]:
        """A list in the run-time config, such as Entrypoint."""
        return [str(word) for word in member(self.config, key, list)]

    @property
    def diff_ids(self) -> tuple[str, ...]:
        return diff_ids_in(self.document)

    @property
    def layers(self) -> list[Layer]:
        return [Layer(*pair) for pair in zip(self.diff_ids, self.blobs or [None] * len(self.diff_ids), strict=True)]

    @property
    def key(self) -> str:
        """What its evidence is kept under."""
        return evidence_key(self.diff_ids, self.config)

    @property
    def has_cuda(self) -> bool:
        """By its labels."""
        return self.labels.get(labels.CUDA, NO_CUDA) != NO_CUDA

    @property
    def made_for_gpus(self) -> tuple[str, ...]:
        """Its entry's `gpus`."""
        return tuple(filter(None, self.labels.get(labels.GPUS, "").split(",")))

    def read_layers(
        self, read: Callable[[Stream], T], take: Callable[[str, T], None], wanted: Collection[str] | None = None
    ) -> None:
        """Gives `read` each layer's plain tar, and then gives `take` the diff id and the result, once for each.

        A layer is known by its own hash, so the results are of this very image. Raises Malformed.
        """
        layers = [layer for layer in self.layers if wanted is None or layer.diff_id in wanted]
        unread = dict.fromkeys((layer.diff_id for layer in layers), "it is damaged, or is not there")

        def visit(blob: Stream) -> None:
            diff_id, result = read_hashed(decompressed(blob), read)
            if diff_id in unread and isinstance(result, Malformed):
                unread[diff_id] = str(result)
            elif diff_id in unread and not isinstance(result, Malformed):
                del unread[diff_id]
                take(diff_id, result)

        self.source.visit_blobs(list(dict.fromkeys(layers)), visit)
        for diff_id, reason in unread.items():
            raise Malformed(f"layer {self.diff_ids.index(diff_id) + 1} cannot be read: {reason}")


def read_hashed(tar: Stream, read: Callable[[Stream], T]) -> tuple[str, T | Malformed]:
    """The digest of all of a stream, and what `read` made of it or raised."""
    checksum = hashlib.sha256()
    pieces = _hashed(tar, checksum.update)
    try:
        result: T | Malformed = read(Stream(pieces))
    except Malformed as error:
        result = error
    with suppress(Malformed):  # Not every blob is a layer. One that is damaged gets the wrong hash.
        deque(pieces, maxlen=0)
    return "sha256:" + checksum.hexdigest(), result


def _hashed(stream: Stream, update: Callable[[memoryview], None]) -> Iterator[memoryview]:
    for piece in stream.rest():
        update(piece)
        yield piece


def evidence_key(diff_ids: Sequence[str], config: Mapping[str, Any]) -> str:
    """A hash of the layers and the run-time config. Unlike an image's id, it is the same in any engine or registry."""
    kept = {name: config.get(name) for name in _CONFIG}
    kept |= {name: sorted(config.get(name) or ()) for name in _CONFIG_SETS}
    kept["Healthcheck"] = {name: value for name, value in (config.get("Healthcheck") or {}).items() if value}
    canonical = json.dumps([list(diff_ids), {name: value for name, value in kept.items() if value}], sort_keys=True)
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()


def run_time_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out the members that are empty, and those that an engine adds."""
    return {name: config[name] for name in (*_CONFIG, *_CONFIG_SETS, "Healthcheck") if config.get(name)}


def diff_ids_in(document: object) -> tuple[str, ...]:
    return tuple(map(str, member(member(document, "rootfs", dict), "diff_ids", list)))


def member(document: object, key: str, kind: type[T]) -> T:
    """A member of a JSON object if it is of this kind, and else an empty one."""
    value = document.get(key) if isinstance(document, dict) else None
    return value if isinstance(value, kind) else kind()
