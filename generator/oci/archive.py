"""A `docker save` archive, in the classic layout or the OCI one, as the source of an image.

Neither layout promises to say what a blob is before the blob has gone by. So each is read as what it looks like.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from generator.oci import tar
from generator.oci.image import Image, Layer, diff_ids_in
from generator.oci.stream import Malformed, Stream

_LARGEST_DOCUMENT = 16 << 20
#: An archive has one config for each platform.
_MOST_CONFIGS = 32


class Archive:
    def __init__(self, stream: Callable[[], Iterable[bytes]]) -> None:
        self._stream = stream
        #: What the last pass saw.
        self._configs: list[bytes] = []

    def visit_blobs(self, layers: Sequence[Layer], visit: Callable[[Stream], None]) -> None:
        self._configs = []
        for entry, content in tar.members(Stream(self._stream())):
            start = content.peek(512)
            if start.lstrip().startswith((b"{", b"[")) and b"\0" not in start:
                document = content.read(_LARGEST_DOCUMENT)
                if b'"diff_ids"' in document and len(self._configs) < _MOST_CONFIGS:
                    self._configs.append(document)
            elif entry.kind == "file":
                visit(content)

    def raw_config(self, image: Image) -> bytes:
        """Costs a pass of its own, unless the layers have been read."""
        if not self._configs:
            self.visit_blobs((), lambda _: None)
        for raw in self._configs:
            with suppress(ValueError, RecursionError):
                document = json.loads(raw)
                if diff_ids_in(document) == image.diff_ids and Image("", document, self).arch == image.arch:
                    return raw
        raise Malformed("it has no config for this image")
