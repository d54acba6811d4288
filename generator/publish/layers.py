"""Gets an image's layers into a repository, compressing and uploading only those that it lacks."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from generator.core import progress
from generator.core.files import spool, state_dir, write_atomically
from generator.core.parallel import parallel_map
from generator.distribution.client import Client, StoredImage
from generator.oci import manifest as oci
from generator.oci.compression import Compression, compress
from generator.oci.image import Image
from generator.oci.manifest import Descriptor
from generator.oci.stream import Stream

#: Each holds one compressed layer on disk.
_UPLOADS = 3


def present_layers(
    client: Client, diff_ids: Iterable[str], compression: Compression, neighbours: Sequence[StoredImage]
) -> dict[str, Descriptor]:
    """The blobs that the repository has for these diff ids, as its own images or this machine's notes tell."""

    known = [layer for image in neighbours for layer in image.layers]

    def find(diff_id: str) -> Descriptor | None:
        hints = [*(layer.blob for layer in known if layer.diff_id == diff_id), _noted(diff_id, compression)]
        fitting = (hint for hint in dict.fromkeys(hints) if hint and hint.media_type == oci.LAYER + compression)
        return next(filter(client.has_blob, fitting), None)

    distinct = list(dict.fromkeys(diff_ids))
    return {diff_id: blob for diff_id, blob in zip(distinct, parallel_map(find, distinct), strict=True) if blob}


def push_layers(
    client: Client, image: Image, missing: set[str], compression: Compression, look: Callable[[str, IO[bytes]], None]
) -> dict[str, Descriptor]:
    """Uploads the `missing` layers: one is compressed, on every core, while those before it are sent.

    `look` sees every layer's diff id and plain tar.
    """
    blobs: dict[str, Descriptor] = {}
    uploads: deque[Future[None]] = deque()

    def upload(blob: Descriptor, file: IO[bytes]) -> None:
        with file:
            client.put_blob(blob, file)

    # The files are closed first, which ends the uploads of an interrupted run.
    with ThreadPoolExecutor(_UPLOADS) as pool, ExitStack() as files, spool() as plain:

        def save(layer: Stream) -> None:
            plain.seek(0)
            plain.writelines(layer.rest())
            plain.truncate()

        def take(diff_id: str, _: None) -> None:
            plain.seek(0)
            look(diff_id, plain)
            if diff_id not in missing:
                return
            while uploads and (uploads[0].done() or len(uploads) >= _UPLOADS):
                uploads.popleft().result()
            file = files.enter_context(spool())
            blob = blobs[diff_id] = _compress(plain, file, compression)
            write_atomically(_note(diff_id, compression), json.dumps(blob.to_json()))
            progress.say(f"  layer {len(blobs)} of {len(missing)}: {blob.size / 1e6:.1f} MB")
            uploads.append(pool.submit(upload, blob, file))

        image.read_layers(save, take)
        for future in uploads:
            future.result()
    return blobs


def _compress(plain: IO[bytes], file: IO[bytes], compression: Compression) -> Descriptor:
    plain.seek(0)
    compress(plain, file, compression)
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    return Descriptor(oci.LAYER + compression, f"sha256:{digest}", file.tell())


def _note(diff_id: str, compression: Compression) -> Path:
    """What a layer was compressed to. It spares a rerun that work, where no manifest has reached the registry."""
    return state_dir("blobs-v1") / f"{diff_id.removeprefix('sha256:')}.{compression}.json"


def _noted(diff_id: str, compression: Compression) -> Descriptor | None:
    try:
        return Descriptor.from_json(json.loads(_note(diff_id, compression).read_bytes()))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
