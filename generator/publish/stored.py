"""One image in a registry: its manifest and its config."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from generator.core import labels, progress
from generator.distribution.client import Client
from generator.matrix.spec import NO_CUDA
from generator.oci import manifest as oci
from generator.oci.manifest import Descriptor, Manifest
from generator.verify.evidence import evidence_key


@dataclass(frozen=True)
class StoredImage:
    manifest: Manifest
    arch: str
    labels: Mapping[str, str]
    created: str
    #: The blob of each layer, by diff id.
    layers: Mapping[str, Descriptor]
    #: What evidence for this image must be keyed by.
    key: str

    @property
    def digest(self) -> str:
        return self.manifest.digest

    @property
    def tag(self) -> str:
        return self.labels[labels.TAG]

    @property
    def id(self) -> str:
        return f"{self.tag}-{self.arch}"

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers.values())

    @property
    def compression(self) -> str:
        return self.manifest.layers[0].media_type.removeprefix(oci.LAYER)


def has_cuda(image_labels: Mapping[str, str]) -> bool:
    return image_labels.get(labels.CUDA, NO_CUDA) != NO_CUDA


def read_image(client: Client, target: str) -> StoredImage | None:
    """None unless the tag or digest is an image that this tool published."""
    manifest = client.manifest(target)
    if not (manifest and manifest.ours and manifest.layers and manifest.config):
        return None
    if manifest.config.media_type != oci.CONFIG:
        return None
    with oci.reading(f"The config of {target} in {client.repository}"):
        config = json.loads(client.blob(manifest.config))
        diff_ids = config["rootfs"]["diff_ids"]
        image = StoredImage(
            manifest=manifest,
            arch=str(config["architecture"]),
            labels=oci.strings(config["config"].get("Labels")),
            created=str(config.get("created", "")),
            layers=dict(zip(diff_ids, manifest.layers, strict=True)),
            key=evidence_key(diff_ids, config["config"]),
        )
    return image if labels.TAG in image.labels else None


def read_if_intact(client: Client, target: str) -> StoredImage | None:
    """For a survey of the repository, which one damaged image must not stop."""
    try:
        return read_image(client, target)
    except oci.Damaged as error:
        progress.say(f"Passing over {target}: {error.message}")
        return None
