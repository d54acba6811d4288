"""Gives tags to staged images whose evidence passes. It needs no engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from generator.core import labels, progress
from generator.core.errors import InputError
from generator.core.findings import Finding, has_error
from generator.core.parallel import parallel_map
from generator.distribution.client import Client, StoredImage
from generator.hardware.cpus import promised_cpu
from generator.oci.reference import Reference
from generator.publish import attachments, gate, origin, tagging, tags
from generator.publish.aliases import update_aliases
from generator.publish.attachments import Attached
from generator.publish.outcome import Outcome, Row
from generator.publish.signing import Signer
from generator.publish.stored import read_if_intact, read_image
from generator.verify import evidence
from generator.verify.promise import broken_cpus


@dataclass(frozen=True)
class Policy:
    allow_untested_gpu: bool = False
    dry_run: bool = False
    signer: Signer | None = None


def staged_references(texts: Sequence[str]) -> list[Reference]:
    """Digests in one repository."""
    references = list(dict.fromkeys(map(Reference.published, texts)))
    for reference in references:
        if not reference.digest:
            raise InputError(
                f"{reference} is a tag, which can move.", "Give the REPOSITORY@DIGEST that `stage` printed."
            )
        if reference.repository != references[0].repository:
            raise InputError(f"{references[0].repository} and {reference.repository} need a command each.")
    return references


def staged_image(client: Client, digest: str) -> StoredImage:
    if image := read_image(client, digest):
        return image
    problem = "is not an image that `stage` pushed" if client.resolve(digest) else "does not exist"
    raise InputError(f"{client.repository}@{digest} {problem}.", "Give the REPOSITORY@DIGEST that `stage` printed.")


def promote_references(texts: Sequence[str], policy: Policy) -> Outcome:
    references = staged_references(texts)
    with Client(references[0].repository, "pull" if policy.dry_run else "pull,push") as client:
        return promote(client, [reference.target for reference in references], policy)


def promote(client: Client, digests: Sequence[str], policy: Policy) -> Outcome:
    """Judges what the registry gives back, not what was sent to it. Tags come last."""
    images = [staged_image(client, digest) for digest in digests]
    _check_names(images)
    outcome = Outcome()
    passed: list[tuple[StoredImage, Attached]] = []
    for image in images:
        local = evidence.load(image.key)
        if policy.dry_run:
            attached = attachments.read(client, image)
            attached = replace(attached, evidence=attachments.merged([attached.evidence, local]))
        else:
            attached = attachments.add_evidence(client, image, local)
        findings = examine(client, image, attached, allow_untested_gpu=policy.allow_untested_gpu)
        outcome.findings += findings
        if not has_error(findings):
            passed.append((image, attached))
            outcome.findings += _displaced(client, image, attached)
    outcome.findings += _left_out(client, [image for image, _ in passed], dry_run=policy.dry_run)
    if policy.dry_run:
        for image, attached in passed:
            outcome.rows.append(Row.of(client.repository, image, attached.evidence, (image.tag, image.id)))
    elif passed:
        with progress.step(f"Tagging in {client.repository}"):
            _tag(client, passed, policy.signer, outcome)
    outcome.uploaded = client.uploaded
    return outcome


def examine(client: Client, image: StoredImage, attached: Attached, *, allow_untested_gpu: bool) -> list[Finding]:
    """Whether the image is whole in the registry, and its attached evidence passes."""
    reference = f"{client.repository}@{image.digest}"
    layers = image.blobs
    present = parallel_map(client.has_blob, layers)
    lacks = [f"its layer {layer.digest}" for layer, there in zip(layers, present, strict=True) if not there]
    lacks += [] if attached.has_sbom else ["its SBOM"]
    details = {"image": reference}
    findings = _judge(reference, image, attached, allow_untested_gpu=allow_untested_gpu)
    if lacks:
        message = f"{reference} lacks {' and '.join(lacks)}."
        findings.append(Finding("incomplete", "error", message, f"Run `stage {image.id}` again.", details))
    return findings


def _judge(reference: str, image: StoredImage, attached: Attached, *, allow_untested_gpu: bool) -> list[Finding]:
    details = {"image": reference}
    findings = gate.judge(reference, attached.evidence, cuda=image.has_cuda, allow_untested_gpu=allow_untested_gpu)
    # Merged from two machines, a later pass on one CPU can stand beside a failure on another.
    if attached.evidence and attached.evidence.statuses["old-cpu"] == "passed":
        promised = promised_cpu(image.arch, image.labels.get(labels.CPU))
        for name in broken_cpus(attached.evidence.measured.get("cpus", {}), promised):
            remedy = f"It stands until `test --cpu {name}` passes."
            findings.append(Finding("test-failed", "error", f"{reference} failed on {name}.", remedy, details))
    for digest in attached.unreadable:
        message = f"The evidence {digest} of {reference} cannot be read, and may hold a failure."
        findings.append(Finding("evidence-unreadable", "error", message, "Upgrade this tool, or delete it.", details))
    return findings


def _has_failed(client: Client, image: StoredImage, *, dry_run: bool = False) -> bool:
    """For an image that has tags already. A failure that only this machine knows is attached, for other publishers."""
    local, attached = evidence.load(image.key), attachments.read(client, image)
    attached = replace(attached, evidence=attachments.merged([attached.evidence, local]))
    codes = {finding.code for finding in _judge(image.id, image, attached, allow_untested_gpu=True)}
    if "test-failed" in codes and not dry_run:
        attachments.add_evidence(client, image, local)
    return bool(codes & {"test-failed", "evidence-unreadable"})


def _left_out(client: Client, images: Sequence[StoredImage], *, dry_run: bool) -> list[Finding]:
    """A warning for each other architecture that the new indexes of `images` will not hold."""
    ids, findings = {image.id for image in images}, []
    for tag in sorted({image.tag for image in images}):
        for other in tagging.current_images(client, tag, without=ids):
            if _has_failed(client, other, dry_run=dry_run):
                reference = f"{client.repository}@{other.digest}"
                message = f"{tag} goes without {other.arch}: the evidence of {other.id} has failed or cannot be read."
                remedy = f"`verify {reference}` says why. Promote an {other.arch} image that passes."
                findings.append(Finding("architecture-left-out", "warning", message, remedy, {"image": reference}))
    return findings


def _displaced(client: Client, image: StoredImage, attached: Attached) -> list[Finding]:
    """A warning where the image takes its tags from one that only another matrix has staged."""
    present = read_if_intact(client, image.id)
    ours = origin.matrices(attached.manifests)
    theirs = origin.matrices(attachments.manifests_of(client, present.digest)) if present else set()
    if not (present and ours and theirs) or theirs & ours:
        return []
    message = f"{image.id} takes its tags from {present.digest}, which another matrix published."
    remedy = "Give the entry a `name` of its own, or each matrix its own repository."
    return [Finding("tag-taken", "warning", message, remedy, {"image": image.id})]


def _check_names(images: Sequence[StoredImage]) -> None:
    seen: dict[str, str] = {}
    for image in images:
        tags.check(image.tag, image.arch)
        if seen.setdefault(image.id, image.digest) != image.digest:
            raise InputError(f"{seen[image.id]} and {image.digest} are both {image.id}.", "Promote one of them.")


def _tag(client: Client, passed: list[tuple[StoredImage, Attached]], signer: Signer | None, outcome: Outcome) -> None:
    def sign(digest: str) -> None:
        if signer:
            signer.sign(client, digest)

    images = [image for image, _ in passed]
    for image, attached in passed:
        # Attachments too: a signed image says nothing about what is later attached to it.
        for manifest in (image.manifest, *attached.manifests):
            sign(manifest.digest)
    for image in images:
        client.put_manifest(image.manifest, image.id)
    has_failed = partial(_has_failed, client)
    full_tags = sorted({image.tag for image in images})
    indexes = {tag: tagging.update_index(client, tag, sign, has_failed) for tag in full_tags}
    aliases, findings = update_aliases(client, images, has_failed)
    outcome.findings += findings
    for image, attached in passed:
        index, pinned = indexes[image.tag]
        won = sorted(alias for alias, digest in aliases.items() if digest == index.digest)
        outcome.rows.append(Row.of(client.repository, image, attached.evidence, (image.tag, image.id, pinned, *won)))
