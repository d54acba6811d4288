"""Pushes images by digest, with their SBOM, compressing and uploading only the layers that the repository lacks."""

import hashlib
import json
import os
import re
import socket
import subprocess
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from generator.core import labels, progress
from generator.core.errors import FactoryError
from generator.core.files import spool, state_dir, write_atomically
from generator.core.parallel import parallel_map
from generator.distribution.client import Client, StoredImage, subject_of
from generator.lock.project import Target
from generator.oci import manifest as oci
from generator.oci.compression import Compression, compress
from generator.oci.image import Image
from generator.oci.manifest import Descriptor, Manifest
from generator.oci.stream import Malformed, Stream
from generator.publish import attachments, tags
from generator.publish.promotion import staged_image
from generator.publish.sbom import make_sbom, system_files
from generator.publish.stored import read_if_intact

#: Each holds one compressed layer on disk.
_UPLOADS = 3
#: The scheme, login and `.git`, in which two clones of one repository can differ.
_SPELLING = re.compile(r"^(\w+://)?([^/]*@)?|(\.git)?/*$")


def matrix_id(path: Path) -> str:
    """Hashes the file's place in its git remote, which is the same in every clone; or else its place on this host."""
    path = path.resolve()
    place = f"{socket.gethostname()} {path}"
    with suppress(FileNotFoundError, subprocess.CalledProcessError):
        remote = _SPELLING.sub("", _git(path.parent, "config", "--get", "remote.origin.url")).replace(":", "/")
        place = f"{remote.lower()} {_git(path.parent, 'rev-parse', '--show-prefix')}{path.name}"
    return hashlib.sha256(os.fsencode(place)).hexdigest()[:16]


def _git(folder: Path, *arguments: str) -> str:
    return os.fsdecode(subprocess.check_output(["git", *arguments], cwd=folder, stderr=subprocess.DEVNULL)).strip()


class Stager:
    def __init__(self, client: Client, compression: Compression, matrix: Path) -> None:
        self._client = client
        self._compression = compression
        self._matrix = matrix_id(matrix)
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
                staged = self._push(target, image)
        elif not (promoting and staged is tagged):
            attachments.note_staged(self._client, staged.digest)
        if self._matrix not in attachments.matrices(attachments.manifests_of(self._client, staged.digest)):
            attachments.attach(self._client, staged, attachments.CLAIM, b"{}", {attachments.MATRIX: self._matrix})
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
        """Reads the images that can be found: tagged, this entry's earlier builds, or under a fallback tag."""
        names = self._client.tags()
        places = [name for name in names if name.endswith(f"-{target.spec.arch}")]
        earlier = parallel_map(self._client.manifest, tags.pinned_of(names, target.tag))
        places += [child.digest for index in earlier if index for child in index.children]
        places += filter(None, (subject_of(name) for name in names if "." not in name))
        unread = [place for place in dict.fromkeys(places) if place not in self._neighbours]
        images = parallel_map(lambda place: read_if_intact(self._client, place), unread)
        self._neighbours |= zip(unread, images, strict=True)
        return list(filter(None, self._neighbours.values()))

    def _push(self, target: Target, local: Image) -> StoredImage:
        client = self._client
        client.check_push()
        try:
            blobs, files = self._push_layers(local)
            config = local.source.raw_config(local)
            if Image("", json.loads(config), local.source).key != local.key:
                raise Malformed("its config is not the one that was tested")
        except Malformed as error:
            raise FactoryError(f"{target.id} cannot be read: {error}.", "Build it again.") from error
        manifest = Manifest.make(client.put_bytes(oci.CONFIG, config), blobs, {labels.ID: target.id})
        client.put_manifest(manifest)
        image = staged_image(client, manifest.digest)
        if attachments.read(client, image).has_sbom:
            attachments.note_staged(client, image.digest)
        else:
            sbom = make_sbom(image.id, image.digest, target.locked, files)
            commit = os.environ.get("GITHUB_SHA")
            origin = {attachments.MATRIX: self._matrix} | ({attachments.REVISION: commit} if commit else {})
            attachments.attach(client, image, attachments.SBOM, oci.canonical(sbom), origin)
        return image

    def _push_layers(self, image: Image) -> tuple[list[Descriptor], dict[str, str]]:
        """Uploads the missing layers: one is compressed, on every core, while those before it are sent.

        Returns the blob of every layer, and the image's `system_files`.
        """
        present = parallel_map(self._find_blob, image.diff_ids)
        blobs = {diff_id: blob for diff_id, blob in zip(image.diff_ids, present, strict=True) if blob}
        missing = set(image.diff_ids) - blobs.keys()
        found: dict[str, dict[str, str]] = {}
        uploads: deque[Future[None]] = deque()

        def upload(blob: Descriptor, file: IO[bytes]) -> None:
            with file:
                self._client.put_blob(blob, file)

        # The files are closed first, which ends the uploads of an interrupted run.
        with ThreadPoolExecutor(_UPLOADS) as pool, ExitStack() as files, spool() as plain:

            def save(layer: Stream) -> None:
                plain.seek(0)
                plain.writelines(layer.rest())
                plain.truncate()

            def take(diff_id: str, _: None) -> None:
                plain.seek(0)
                found[diff_id] = system_files(plain)
                if diff_id not in missing:
                    return
                while uploads and (uploads[0].done() or len(uploads) >= _UPLOADS):
                    uploads.popleft().result()
                file = files.enter_context(spool())
                blob = blobs[diff_id] = self._compress(diff_id, plain, file)
                progress.say(f"  layer {len(missing & blobs.keys())} of {len(missing)}: {blob.size / 1e6:.1f} MB")
                uploads.append(pool.submit(upload, blob, file))

            image.read_layers(save, take)
            for future in uploads:
                future.result()
        topmost = {name: text for diff_id in image.diff_ids for name, text in found[diff_id].items()}
        return [blobs[diff_id] for diff_id in image.diff_ids], topmost

    def _find_blob(self, diff_id: str) -> Descriptor | None:
        """Finds the blob that the repository has for a layer, as its own images or this machine's notes tell."""
        neighbours = filter(None, self._neighbours.values())
        hints = [layer.blob for image in neighbours for layer in image.layers if layer.diff_id == diff_id]
        with suppress(FileNotFoundError, ValueError):
            hints.append(Descriptor.model_validate_json(self._note(diff_id).read_bytes()))
        fitting = (hint for hint in dict.fromkeys(hints) if hint and hint.media_type == oci.LAYER + self._compression)
        return next(filter(self._client.has_blob, fitting), None)

    def _compress(self, diff_id: str, plain: IO[bytes], file: IO[bytes]) -> Descriptor:
        plain.seek(0)
        compress(plain, file, self._compression)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        blob = Descriptor(media_type=oci.LAYER + self._compression, digest=f"sha256:{digest}", size=file.tell())
        write_atomically(self._note(diff_id), oci.canonical(blob))
        return blob

    def _note(self, diff_id: str) -> Path:
        """Names the note of a layer's blob. It spares a rerun the compression, where no manifest was pushed yet."""
        return state_dir("blobs-v1") / f"{diff_id.removeprefix('sha256:')}.{self._compression}.json"
