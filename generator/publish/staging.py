"""Pushes images by digest, with their SBOM and the evidence so far. It gives no image a tag."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from generator.core import labels, progress
from generator.core.errors import FactoryError
from generator.core.findings import Finding
from generator.core.parallel import parallel_map
from generator.distribution import referrers
from generator.distribution.client import Client, StoredImage
from generator.lock.project import Target
from generator.oci import manifest as oci
from generator.oci.compression import Compression
from generator.oci.image import Image
from generator.oci.manifest import Manifest
from generator.oci.stream import Malformed
from generator.publish import attachments, layers, origin, restaging, tags
from generator.publish.outcome import Outcome, Row
from generator.publish.promotion import staged_image, staged_references
from generator.publish.sbom import make_sbom, system_files
from generator.publish.stored import read_if_intact
from generator.verify import evidence


class Stager:
    def __init__(self, client: Client, compression: Compression, matrix: Path) -> None:
        self._client = client
        self._compression = compression
        self._matrix = origin.matrix_id(matrix)
        self._neighbours: dict[str, StoredImage | None] = {}

    def stage(self, target: Target, image: Image, *, promoting: bool = False) -> StoredImage:
        """Pushes an image from any source, unless the repository has it.

        One with the same layers and run-time config keeps the digest that it has, whoever built it. With
        `promoting`, one that already has its tag needs no protection from `prune`.
        """
        tagged = read_if_intact(self._client, target.id)
        neighbours = self._read_neighbours(target)
        staged = next((one for one in (tagged, *neighbours) if one and self._serves(one, image)), None)
        if staged is None:
            with progress.step(f"Pushing {target.id}"):
                staged = self._push(target, image, neighbours)
        elif not (promoting and staged is tagged):
            restaging.note(self._client, staged.digest)
        origin.claim(self._client, staged, self._matrix)
        # Another compression is another digest of the same image, and must not shed a failure.
        for twin in neighbours:
            if twin.key == image.key and twin.digest != staged.digest:
                attachments.add_evidence(self._client, staged, attachments.read(self._client, twin).evidence)
        return staged

    def _serves(self, image: StoredImage, local: Image) -> bool:
        return (
            (image.key, image.arch, image.compression) == (local.key, local.arch, self._compression)
            and all(parallel_map(self._client.has_blob, image.blobs))
            and attachments.read(self._client, image).has_sbom
        )

    def _read_neighbours(self, target: Target) -> list[StoredImage]:
        """The images that can be found: tagged, this entry's earlier builds, or under a fallback tag."""
        names = self._client.tags()
        places = [name for name in names if name.endswith(f"-{target.spec.arch}")]
        earlier = parallel_map(self._client.manifest, tags.pinned_of(names, target.tag))
        places += [child.digest for index in earlier if index for child in index.children]
        places += filter(None, (referrers.subject_of(name) for name in names if "." not in name))
        unread = [place for place in dict.fromkeys(places) if place not in self._neighbours]
        self._neighbours |= zip(
            unread, parallel_map(lambda one: read_if_intact(self._client, one), unread), strict=True
        )
        return list(filter(None, self._neighbours.values()))

    def _push(self, target: Target, local: Image, neighbours: Sequence[StoredImage]) -> StoredImage:
        client = self._client
        client.check_push()
        blobs = layers.present_layers(client, local.diff_ids, self._compression, neighbours)
        found: dict[str, dict[str, str]] = {}

        def look(diff_id: str, layer: IO[bytes]) -> None:
            found[diff_id] = system_files(layer)

        try:
            blobs |= layers.push_layers(client, local, set(local.diff_ids) - blobs.keys(), self._compression, look)
            raw = local.source.raw_config(local)
            if Image("", json.loads(raw), local.source).key != local.key:
                raise Malformed("its config is not the one that was tested")
        except Malformed as error:
            raise FactoryError(f"{target.id} cannot be read: {error}.", "Build it again.") from error
        config = client.put_bytes(oci.CONFIG, raw)
        manifest = Manifest.make(config, [blobs[diff_id] for diff_id in local.diff_ids], {labels.ID: target.id})
        client.put_manifest(manifest)
        image = staged_image(client, manifest.digest)
        if attachments.read(client, image).has_sbom:
            restaging.note(client, image.digest)
        else:
            files = {name: text for diff_id in local.diff_ids for name, text in found[diff_id].items()}
            sbom = make_sbom(image.id, image.digest, target.locked, files)
            attachments.attach(client, image, attachments.SBOM, oci.canonical(sbom), origin.annotations(self._matrix))
        return image


def with_evidence(client: Client, image: StoredImage) -> Row:
    """Attaches what this machine knows of the image, be it a pass or a failure."""
    return Row.of(client.repository, image, attachments.add_evidence(client, image, evidence.load(image.key)).evidence)


def stage_evidence(texts: Sequence[str]) -> Outcome:
    """For a machine that has tested staged digests. It needs no engine."""
    references = staged_references(texts)
    with Client(references[0].repository, "pull,push") as client:
        images = [staged_image(client, reference.target) for reference in references]
        for image in images:
            restaging.note(client, image.digest)
        outcome = Outcome([with_evidence(client, image) for image in images], uploaded=client.uploaded)
    for reference, image in zip(references, images, strict=True):
        if evidence.load(image.key) is None:
            message = f"This machine has no evidence for {reference}, so none was attached."
            outcome.findings.append(Finding("untested", "error", message, f"Run `test {reference}` first."))
    return outcome
