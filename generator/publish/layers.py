"""Gets an image's layers into a repository, compressing and uploading only those that it lacks."""

import hashlib
import json
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from generator.core import progress
from generator.core.files import state_dir, write_whole
from generator.distribution.client import Client, side_by_side
from generator.engine import Engine, ImageInfo, images
from generator.oci import manifest as oci
from generator.oci.compression import Compression, compressed
from generator.oci.manifest import Descriptor
from generator.publish import archive
from generator.publish.stored import StoredImage

#: Each holds one compressed layer on disk.
_UPLOADS = 3


def present_layers(
    client: Client, diff_ids: Iterable[str], compression: Compression, neighbours: Sequence[StoredImage]
) -> dict[str, Descriptor]:
    """The blobs that the repository has for these diff ids, as its own images or this machine's notes tell."""

    def find(diff_id: str) -> Descriptor | None:
        hints = [*(image.layers.get(diff_id) for image in neighbours), _noted(diff_id, compression)]
        fitting = (hint for hint in dict.fromkeys(hints) if hint and hint.media_type == oci.LAYER + compression)
        return next(filter(client.has_blob, fitting), None)

    distinct = list(dict.fromkeys(diff_ids))
    return {diff_id: blob for diff_id, blob in zip(distinct, side_by_side(find, distinct), strict=True) if blob}


def push_layers(
    engine: Engine, client: Client, image: ImageInfo, missing: set[str], compression: Compression
) -> tuple[dict[str, Descriptor], archive.Saved]:
    """One layer is compressed, on every core, while those before it are uploaded."""
    blobs: dict[str, Descriptor] = {}
    uploads: deque[Future[None]] = deque()

    def upload(blob: Descriptor, file: IO[bytes]) -> None:
        with file:
            client.put_blob(blob, file)

    # The files are closed first, which ends the uploads of an interrupted run.
    with ThreadPoolExecutor(_UPLOADS) as pool, ExitStack() as files:

        def take(diff_id: str, layer: IO[bytes]) -> None:
            while uploads and (uploads[0].done() or len(uploads) >= _UPLOADS):
                uploads.popleft().result()
            file = files.enter_context(archive.spool())
            blob = blobs[diff_id] = _compress(layer, file, compression)
            write_whole(_note(diff_id, compression), json.dumps(blob.to_json()))
            progress.say(f"  layer {len(blobs)} of {len(missing)}: {blob.size / 1e6:.1f} MB")
            uploads.append(pool.submit(upload, blob, file))

        # By id: a build may move the name meanwhile.
        saved = archive.read_saved(images.save(engine, image.id), image, missing, take)
        for future in uploads:
            future.result()
    return blobs, saved


def _compress(layer: IO[bytes], file: IO[bytes], compression: Compression) -> Descriptor:
    checksum = hashlib.sha256()
    for piece in compressed(layer, compression):
        checksum.update(piece)
        file.write(piece)
    return Descriptor(oci.LAYER + compression, "sha256:" + checksum.hexdigest(), file.tell())


def _note(diff_id: str, compression: Compression) -> Path:
    """What a layer was compressed to. It spares a rerun that work, where no manifest has reached the registry."""
    return state_dir("blobs-v1") / f"{diff_id.removeprefix('sha256:')}.{compression}.json"


def _noted(diff_id: str, compression: Compression) -> Descriptor | None:
    try:
        return Descriptor.from_json(json.loads(_note(diff_id, compression).read_bytes()))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
