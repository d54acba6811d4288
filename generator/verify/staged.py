"""The checks and waivers of a staged image, for a machine that has no matrix."""

import json
from contextlib import suppress

from generator.core import labels
from generator.core.errors import FactoryError, InputError
from generator.core.progress import say
from generator.distribution.client import Client
from generator.oci.image import Image
from generator.oci.reference import Reference
from generator.verify.evidence import MEDIA_TYPE, Evidence
from generator.verify.terms import Terms, latest


def staged_terms(name: str, image: Image) -> Terms:
    """Reads the terms in the evidence that is attached to an image of ours, if `name` is in a registry."""
    found = [Terms()]
    if labels.ID not in image.labels or not image.repo_digests:
        return found[0]
    try:
        reference = Reference.parse(name)
        if not (reference.host and any(each.startswith(f"{reference.repository}@") for each in image.repo_digests)):
            return found[0]
        with Client(reference.repository) as client:
            client.look_for_marker()
            top = client.manifest(reference.target)
            digests = ([child.digest for child in top.children] or [top.digest]) if top else []
            for manifest in (client.manifest(each) for digest in digests for each in client.referrers(digest)):
                if manifest and manifest.artifact_type == MEDIA_TYPE:
                    with suppress(InputError, ValueError, IndexError):  # The gate reports unreadable evidence.
                        record = Evidence.from_json(json.loads(client.blob(manifest.layers[0])))
                        found += [record.terms] if record.key == image.key else []
    except FactoryError as error:
        # The gate still holds: it asks for every check that the attached evidence names.
        say(f"warning: any checks that were staged with {name} are left out: {error.message}")
    return latest(*found)
