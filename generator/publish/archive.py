"""One pass over `docker save`, from either image store, that hands over the layers still to be pushed."""

import hashlib
import json
import tempfile
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from generator.core.errors import FactoryError
from generator.core.files import state_dir
from generator.engine import ImageInfo
from generator.oci import tar
from generator.oci.stream import Malformed, Stream, decompressed
from generator.verify.evidence import evidence_key

_DPKG_STATUS = "/var/lib/dpkg/status"
_OS_RELEASE = "/usr/lib/os-release"
_LARGEST_DOCUMENT = 16 << 20
_PIECE = 1 << 20


@dataclass(frozen=True)
class Saved:
    config: bytes
    #: The text of these two files, empty where the image has none.
    dpkg_status: str
    os_release: str


def spool() -> IO[bytes]:
    """Nameless, so that a kill leaves nothing behind; and not in /tmp, which is often memory."""
    return tempfile.TemporaryFile(dir=state_dir("spool"))


def read_saved(
    pieces: Iterable[bytes], image: ImageInfo, wanted: Collection[str], take: Callable[[str, IO[bytes]], None]
) -> Saved:
    """Calls `take` once with each `wanted` diff id and its plain tar.

    The archive says what a blob is only after the blob has gone by, so each is known by its own hash.
    """
    config = None
    files: dict[str, dict[str, bytes]] = {}
    try:
        for member, content in tar.members(Stream(pieces)):
            start = content.peek(512)
            if start.startswith((b"{", b"[")) and b"\0" not in start:
                document = content.read(_LARGEST_DOCUMENT)
                config = document if _is_config(document, image) else config
            elif member.size:
                with spool() as file:
                    diff_id, found = _read_layer(content, file)
                    if diff_id in wanted and diff_id not in files:
                        file.seek(0)
                        take(diff_id, file)
                files[diff_id] = found
    except Malformed as error:
        raise FactoryError(f"The engine's archive of {image.id} cannot be read: {error}.") from error
    if config is None or not files.keys() >= set(image.diff_ids):
        raise FactoryError(f"The engine's archive of {image.id} lacks its config or a layer.", "Build it again.")
    topmost = {path: text.decode(errors="replace") for one in image.diff_ids for path, text in files[one].items()}
    return Saved(config, topmost.get(_DPKG_STATUS, ""), topmost.get(_OS_RELEASE, ""))


def _is_config(document: bytes, image: ImageInfo) -> bool:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        data = json.loads(document)
        key = evidence_key(data["rootfs"]["diff_ids"], data["config"])
        return bool(key == evidence_key(image.diff_ids, image.config) and data["architecture"] == image.arch)
    return False


def _read_layer(content: Stream, copy: IO[bytes]) -> tuple[str, dict[str, bytes]]:
    checksum = hashlib.sha256()
    plain = decompressed(content)

    def copied() -> Iterator[bytes]:
        while piece := plain.read(_PIECE):
            checksum.update(piece)
            copy.write(piece)
            yield piece

    pieces = copied()
    found = {}
    with suppress(Malformed):  # Not every blob is a tar. A layer that is damaged gets the wrong hash.
        for member, file in tar.members(Stream(pieces)):
            if member.path in (_DPKG_STATUS, _OS_RELEASE):
                found[member.path] = file.read(_LARGEST_DOCUMENT)
    deque(pieces, maxlen=0)
    return "sha256:" + checksum.hexdigest(), found
