"""Manifests that point to a subject: through the referrers API, or the fallback tag where there is none."""

import re

from generator.core.errors import MachineError
from generator.distribution.client import Client
from generator.oci.manifest import Descriptor, Manifest

_ROUNDS = 20
_SUBJECT_TAG = re.compile(r"sha256-([0-9a-f]{64})(?:\.\w+)?")


def fallback_tag(digest: str) -> str:
    return digest.replace(":", "-")


def subject_of(tag: str) -> str | None:
    """The digest that a fallback tag, or one of cosign's, belongs to."""
    found = _SUBJECT_TAG.fullmatch(tag)
    return f"sha256:{found[1]}" if found else None


def listed(client: Client, digest: str) -> list[Descriptor]:
    """Both are read, since a registry may have gained the API after the tag was written."""
    both = [*(client.referrers(digest) or ()), *_in_fallback(client, digest)]
    return list(dict.fromkeys(both))


def add(client: Client, subject: str, referrer: Manifest) -> None:
    client.put_manifest(referrer)
    entry = referrer.descriptor(artifactType=referrer.artifact_type, annotations=dict(referrer.annotations))
    if entry in (client.referrers(subject) or ()):
        return
    # There is no compare-and-swap. Whatever was seen under the tag is put back, until a reread shows it all.
    wanted = [entry]
    for _ in range(_ROUNDS):
        present = _in_fallback(client, subject)
        wanted = list(dict.fromkeys([*present, *wanted]))
        if wanted == present:
            return
        client.put_manifest(Manifest.make_index(wanted), fallback_tag(subject))
    raise MachineError(f"The list of what is attached to {subject} keeps changing.", "Run this again.")


def _in_fallback(client: Client, digest: str) -> list[Descriptor]:
    index = client.manifest(fallback_tag(digest))
    return list(dict.fromkeys(index.children)) if index else []
