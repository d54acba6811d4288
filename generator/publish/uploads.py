"""Gets an image's layers into a repository by the cheapest way: found there, mounted, stored, or else compressed."""

import hashlib
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from generator.core import progress
from generator.core.files import spool, state_dir, write_atomically
from generator.core.parallel import parallel_map
from generator.distribution.client import Client
from generator.oci import manifest as oci
from generator.oci.compression import Compression, compress
from generator.oci.image import Image, Layer
from generator.oci.manifest import Descriptor
from generator.oci.store import Store, StoredLayer
from generator.oci.stream import Stream
from generator.publish.sbom import system_files

#: Each holds one compressed layer on disk.
_UPLOADS = 3
#: How many repositories are remembered for each layer.
_PLACES = 5


class Uploader:
    def __init__(self, client: Client, compression: Compression, hints: Iterable[Layer]) -> None:
        """`hints` are layers of the repository's other images."""
        self._client, self._compression, self._hints = client, compression, list(hints)
        self._store = Store()

    def push(self, image: Image) -> tuple[list[Descriptor], dict[str, str]]:
        """Uploads the missing layers. Returns the blob of every layer, and the image's `system_files`."""
        with self._store.in_use():
            stored = {diff_id: self._store.layer(diff_id) for diff_id in image.diff_ids}
            placed = parallel_map(lambda pair: self._place(*pair), stored.items())
            blobs = {diff_id: blob for diff_id, blob in zip(stored, placed, strict=True) if blob}
            # A layer of wheels says nothing of the system's packages, so nothing else needs it read.
            done = {diff_id for diff_id, layer in stored.items() if layer and layer.from_wheels and diff_id in blobs}
            files = self._read_and_upload(image, [diff_id for diff_id in stored if diff_id not in done], blobs)
        for diff_id in blobs:
            places = dict.fromkeys([str(self._client.repository), *self._places(diff_id)])
            write_atomically(self._note(diff_id, "places"), "\n".join(list(places)[:_PLACES]))
        return [blobs[diff_id] for diff_id in image.diff_ids], files

    def _place(self, diff_id: str, stored: StoredLayer | None) -> Descriptor | None:
        """Finds the layer's blob in the repository, or puts it there if that needs no compression."""
        hints = [layer.blob for layer in self._hints if layer.diff_id == diff_id]
        hints.append(stored.blob if stored else None)
        with suppress(FileNotFoundError, ValueError):
            hints.append(Descriptor.model_validate_json(self._note(diff_id).read_bytes()))
        fitting = [hint for hint in dict.fromkeys(hints) if hint and hint.media_type == oci.LAYER + self._compression]
        if found := next(filter(self._client.has_blob, fitting), None):
            return found
        repository = self._client.repository
        for host, _, name in (place.partition("/") for place in self._places(diff_id)):
            for blob in fitting if host == repository.host and name != repository.name else ():
                if self._client.mount(blob, name):
                    return blob
        if stored and stored.blob in fitting and (file := self._store.open(stored)):
            self._upload(stored.blob, file)
            progress.say(f"  a layer from the store: {stored.blob.size / 1e6:.1f} MB")
            return stored.blob
        return None

    def _read_and_upload(self, image: Image, wanted: Sequence[str], blobs: dict[str, Descriptor]) -> dict[str, str]:
        """Adds what `blobs` lacks: one layer is compressed, on every core, while those before it are sent."""
        missing = set(wanted) - blobs.keys()
        found: dict[str, dict[str, str]] = {}
        uploads: deque[Future[None]] = deque()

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
                uploads.append(pool.submit(self._upload, blob, file))

            image.read_layers(save, take, wanted)
            for future in uploads:
                future.result()
        return {name: text for diff_id in image.diff_ids for name, text in found.get(diff_id, {}).items()}

    def _upload(self, blob: Descriptor, file: IO[bytes]) -> None:
        with file:
            self._client.put_blob(blob, file)

    def _compress(self, diff_id: str, plain: IO[bytes], file: IO[bytes]) -> Descriptor:
        plain.seek(0)
        compress(plain, file, self._compression)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        blob = Descriptor(media_type=oci.LAYER + self._compression, digest=f"sha256:{digest}", size=file.tell())
        write_atomically(self._note(diff_id), oci.canonical(blob))
        return blob

    def _places(self, diff_id: str) -> list[str]:
        """Lists the repositories to which this machine has pushed the layer, the latest first."""
        with suppress(FileNotFoundError, ValueError):
            return self._note(diff_id, "places").read_text(encoding="ascii").split()
        return []

    def _note(self, diff_id: str, kind: str = "json") -> Path:
        """Names a note on a layer. The one of its blob spares a rerun the compression, before a manifest is pushed."""
        return state_dir("blobs-v1") / f"{diff_id.removeprefix('sha256:')}.{self._compression}.{kind}"
