"""One pass over `docker save`, in the classic layout or the OCI one.

Neither promises to say what a blob is before the blob has gone by. So each is read as what it looks like, and the
manifest puts them in order at the end.
"""

import json
import os
import posixpath
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

from generator.audit.reading.image import Image, member
from generator.audit.reading.layers import Layer, LayerReader
from generator.oci import tar
from generator.oci.stream import Malformed, Stream

_LARGEST_DOCUMENT = 4 << 20
#: Parsed JSON takes several times the memory of its text.
_DOCUMENT_OVERHEAD = 10


def read_image(pieces: Iterable[bytes], diff_ids: Sequence[str] = ()) -> Image:
    """`diff_ids` picks the image where the archive holds several platforms. Raises Malformed."""
    documents: dict[str, Any] = {}
    layers: dict[str, Layer | Malformed] = {}
    aliases: dict[str, str] = {}
    with _spool() as spool:
        reader = LayerReader(spool)
        for entry, content in tar.members(Stream(pieces)):
            start = content.peek(512)
            if entry.kind == "symlink":
                aliases[entry.path] = tar.clean(posixpath.join(posixpath.dirname(entry.path), entry.link))
            elif entry.kind == "hardlink":
                aliases[entry.path] = tar.clean(entry.link)
            elif start.lstrip().startswith((b"{", b"[")) and b"\0" not in start:
                with suppress(ValueError, RecursionError):
                    documents[entry.path] = json.loads(content.read(_LARGEST_DOCUMENT))
                    reader.spend(entry.size * _DOCUMENT_OVERHEAD)
            elif entry.kind == "file":
                try:
                    layers[entry.path] = reader.read(content)
                except Malformed as error:
                    layers[entry.path] = error.with_traceback(None)

    for config_name, layer_names in _manifests(documents):
        config = documents.get(tar.clean(config_name))
        listed = member(member(config, "rootfs", dict), "diff_ids", list)
        if isinstance(config, dict) and (not diff_ids or listed == list(diff_ids)):
            paths = [tar.clean(name) for name in layer_names]
            return Image(config, list(_in_order([layers.get(aliases.get(path, path)) for path in paths])))
    raise Malformed("it has no manifest and config for this image")


def _spool() -> IO[bytes]:
    # /tmp is often held in memory, and one library can be larger than a gigabyte.
    on_disk = not os.environ.get("TMPDIR") and os.access("/var/tmp", os.W_OK)
    return tempfile.TemporaryFile(dir="/var/tmp" if on_disk else None)


def _manifests(documents: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """The names of each image's config and layers."""

    def blob(descriptor: object) -> str:
        return "blobs/" + str(member(descriptor, "digest", str)).replace(":", "/")

    for manifest in member(documents, "/manifest.json", list):
        yield member(manifest, "Config", str), [str(name) for name in member(manifest, "Layers", list)]
    for document in documents.values():
        if descriptors := member(document, "layers", list):
            yield blob(member(document, "config", dict)), [blob(descriptor) for descriptor in descriptors]


def _in_order(layers: list[Layer | Malformed | None]) -> Iterator[Layer]:
    for number, layer in enumerate(layers, 1):
        if not isinstance(layer, list):
            raise Malformed(f"layer {number} cannot be read: {layer or 'it is not in the archive'}")
        yield layer
