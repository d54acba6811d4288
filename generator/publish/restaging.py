"""The day on which a digest was last staged again, so that `prune` waits for its promotion.

It is kept under one moving tag. Attachments would pile up on an image that every CI run stages.
"""

from datetime import UTC, datetime

from generator.distribution import referrers
from generator.distribution.client import Client
from generator.oci import manifest as oci
from generator.oci.manifest import Manifest

_TYPE = "application/vnd.gpu-images.staged.v1+json"
_DAY = "gpu-images.staged"
_IMAGE = "gpu-images.staged.digest"


def note_tag(digest: str) -> str:
    return f"{referrers.fallback_tag(digest)}.staged"


def note(client: Client, digest: str) -> None:
    """Writes nothing the second time in a day."""
    empty = client.put_bytes(oci.EMPTY, b"{}")
    # The digest makes it this image's own: a manifest is deleted with all of its tags.
    annotations = {_DAY: f"{datetime.now(UTC):%Y-%m-%d}", _IMAGE: digest}
    client.put_manifest(Manifest.make(empty, [empty], annotations, artifactType=_TYPE), note_tag(digest))


def is_since(found: Manifest | None, moment: datetime) -> bool:
    """Whether a note is of that UTC day or a later one."""
    return found is not None and found.annotations.get(_DAY, "") >= f"{moment:%Y-%m-%d}"
