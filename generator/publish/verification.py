"""Checks a published image: that it is whole, that its evidence passes, and who signed both."""

from generator.core.errors import InputError
from generator.core.findings import Finding
from generator.distribution.client import Client, StoredImage
from generator.oci.reference import Reference
from generator.publish import attachments
from generator.publish.outcome import Outcome, Row
from generator.publish.promotion import examine
from generator.publish.signing import Trust
from generator.publish.stored import read_image


def verify(reference: Reference, trust: Trust | None) -> Outcome:
    """Every architecture under `reference`. With `trust`, only attachments that it accepts count."""
    outcome = Outcome()
    with Client(reference.repository) as client:
        top = client.manifest(reference.target)
        if top is None:
            raise InputError(f"{reference} does not exist.")
        if trust is None:
            remedy = "Give --key, or --identity and --issuer."
            message = "No signature was checked, so the evidence is as trustworthy as everyone who can push."
            outcome.findings.append(Finding("signature-unchecked", "warning", message, remedy))
        elif not trust.accepts(client, top.digest):
            message = f"{reference} has no signature by that key or identity."
            outcome.findings.append(Finding("signature-invalid", "error", message, "Do not rely on its evidence."))
        for digest in [child.digest for child in top.children] or [top.digest]:
            if image := read_image(client, digest):
                _verify_image(client, image, trust, outcome)
            else:
                message = f"{reference.repository}@{digest} is missing, or was not published by this tool."
                outcome.findings.append(Finding("untested", "error", message, "`test` and `audit` take any image."))
    return outcome


def _verify_image(client: Client, image: StoredImage, trust: Trust | None, outcome: Outcome) -> None:
    counted = []
    for manifest in attachments.manifests_of(client, image.digest):
        if trust is None or trust.accepts(client, manifest.digest):
            counted.append(manifest)
        else:
            message = f"The attachment {manifest.digest} of {image.id} lacks that signature, and was ignored."
            outcome.findings.append(Finding("attachment-unsigned", "warning", message, "`promote --sign` signs it."))
    # Only what passes gets signed, so a later failure never is: an unsigned record can take a pass away.
    latest = attachments.read(client, image).evidence if trust else None
    if latest and "failed" in latest.statuses.values():
        message = f"The newest evidence, signed or not, says that {image.id} failed a test."
        outcome.findings.append(Finding("test-failed", "error", message, "Test it again before you rely on it."))
    attached = attachments.read(client, image, counted)
    outcome.findings += examine(client, image, attached, allow_untested_gpu=True)
    outcome.rows.append(Row.of(client.repository, image, attached.evidence))
