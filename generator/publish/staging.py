"""Pushes images by digest, with their SBOM and the evidence so far. It gives no image a tag."""

from collections.abc import Sequence
from pathlib import Path

from generator.core import labels, progress
from generator.core.findings import Finding
from generator.distribution import referrers
from generator.distribution.client import Client, side_by_side
from generator.engine import Engine
from generator.oci import manifest as oci
from generator.oci.compression import Compression
from generator.oci.manifest import Manifest
from generator.publish import attachments, layers, origin, restaging, tags
from generator.publish.built import Built
from generator.publish.outcome import Outcome, Row
from generator.publish.promotion import staged_image, staged_references
from generator.publish.sbom import make_sbom
from generator.publish.stored import StoredImage, read_if_intact
from generator.verify import evidence


class Stager:
    def __init__(self, engine: Engine, client: Client, compression: Compression, matrix: Path) -> None:
        self._engine = engine
        self._client = client
        self._compression = compression
        self._matrix = origin.matrix_id(matrix)
        self._neighbours: dict[str, StoredImage | None] = {}

    def stage(self, built: Built, *, promoting: bool = False) -> StoredImage:
        """An image with the same layers and run-time config keeps the digest that it has, whoever built it.

        With `promoting`, one that already has its tag needs no protection from `prune`.
        """
        tagged = read_if_intact(self._client, built.image.id)
        neighbours = self._read_neighbours(built)
        staged = next((image for image in (tagged, *neighbours) if image and self._serves(image, built)), None)
        if staged is None:
            with progress.step(f"Pushing {built.image.id}"):
                staged = self._push(built, neighbours)
        elif not (promoting and staged is tagged):
            restaging.note(self._client, staged.digest)
        origin.claim(self._client, staged, self._matrix)
        # Another compression is another digest of the same image, and must not shed a failure.
        for twin in neighbours:
            if twin.key == built.key and twin.digest != staged.digest:
                attachments.add_evidence(self._client, staged, attachments.read(self._client, twin).evidence)
        return staged

    def _serves(self, image: StoredImage, built: Built) -> bool:
        return (
            (image.key, image.arch, image.compression) == (built.key, built.info.arch, self._compression)
            and all(side_by_side(self._client.has_blob, image.manifest.layers))
            and attachments.read(self._client, image).has_sbom
        )

    def _read_neighbours(self, built: Built) -> list[StoredImage]:
        """The images that can be found: tagged, this entry's earlier builds, or under a fallback tag."""
        names = self._client.tags()
        targets = [name for name in names if name.endswith(f"-{built.info.arch}")]
        earlier = side_by_side(self._client.manifest, tags.pinned_of(names, built.image.tag))
        targets += [child.digest for index in earlier if index for child in index.children]
        targets += filter(None, (referrers.subject_of(name) for name in names if "." not in name))
        unread = [target for target in dict.fromkeys(targets) if target not in self._neighbours]
        self._neighbours |= zip(
            unread, side_by_side(lambda one: read_if_intact(self._client, one), unread), strict=True
        )
        return list(filter(None, self._neighbours.values()))

    def _push(self, built: Built, neighbours: Sequence[StoredImage]) -> StoredImage:
        client, info = self._client, built.info
        client.check_push()
        blobs = layers.present_layers(client, info.diff_ids, self._compression, neighbours)
        missing = set(info.diff_ids) - blobs.keys()
        pushed, saved = layers.push_layers(self._engine, client, info, missing, self._compression)
        blobs |= pushed
        config = client.put_bytes(oci.CONFIG, saved.config)
        manifest = Manifest.make(config, [blobs[diff_id] for diff_id in info.diff_ids], {labels.ID: built.image.id})
        client.put_manifest(manifest)
        image = staged_image(client, manifest.digest)
        if attachments.read(client, image).has_sbom:
            restaging.note(client, image.digest)
        else:
            sbom = make_sbom(image.id, image.digest, built.lock, saved.dpkg_status, saved.os_release)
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
