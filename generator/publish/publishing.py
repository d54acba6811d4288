"""From a project's images to a repository: `stage`, and `publish`, which is `stage` and then `promote`."""

from collections.abc import Sequence

from generator.build.current import Built, runnable
from generator.core.findings import Finding, has_error
from generator.distribution.client import Client, StoredImage
from generator.engine import Engine
from generator.lock.project import Project, Target
from generator.oci.compression import Compression
from generator.oci.image import Image
from generator.oci.reference import Repository
from generator.publish import attachments, tags, verification
from generator.publish.attachments import Attached
from generator.publish.outcome import Outcome, Row
from generator.publish.promotion import Policy, promote, staged_image, staged_references
from generator.publish.staging import Stager
from generator.verify import evidence
from generator.verify.terms import Terms


def stage(project: Project, select: Sequence[str], repository: Repository, compression: Compression) -> Outcome:
    found, findings = _selected(project, select)
    if not found:
        return Outcome(findings=findings)
    with Client(repository, "pull,push") as client:
        stager = Stager(client, compression, project.matrix.path)
        rows = [_with_evidence(client, stager.stage(*built)) for built in found]
        return Outcome(rows, findings, client.uploaded)


def stage_evidence(texts: Sequence[str]) -> Outcome:
    """Attaches this machine's evidence to staged digests. It needs no engine."""
    references = staged_references(texts)
    with Client(references[0].repository, "pull,push") as client:
        images = [staged_image(client, reference.target) for reference in references]
        for image in images:
            attachments.note_staged(client, image.digest)
        outcome = Outcome([_with_evidence(client, image) for image in images], uploaded=client.uploaded)
    for image in images:
        if evidence.load(image.key) is None:
            message = f"This machine has no evidence for {image.reference}, so none was attached."
            outcome.findings.append(Finding("untested", "error", message, f"Run `test {image.reference}` first."))
    return outcome


def _with_evidence(client: Client, image: StoredImage) -> Row:
    """Attaches what this machine knows of the image, be it a pass or a failure."""
    return Row.of(image, attachments.add_evidence(client, image, evidence.load(image.key)).evidence)


def publish(
    project: Project, select: Sequence[str], repository: Repository, compression: Compression, policy: Policy
) -> Outcome:
    """Stages and promotes the images that pass, and uploads nothing of the others. A dry run is offline."""
    found, refusals = _selected(project, select)
    outcome = Outcome()
    passed = []
    for target, image in found:
        local = Attached((), evidence.load(image.key), ())
        findings = list(verification.judge(target.id, image, local, allow_untested_gpu=policy.allow_untested_gpu))
        if has_error(findings):
            refusals += findings
        else:
            passed.append((target, image))
            outcome.rows.append(Row.of(image, local.evidence, target.tag, target.id))
            outcome.findings += findings
    if passed and not policy.dry_run:
        with Client(repository, "pull,push") as client:
            stager = Stager(client, compression, project.matrix.path)
            outcome = promote(client, [stager.stage(*built, promoting=True).digest for built in passed], policy)
    outcome.findings += refusals
    return outcome


def _selected(project: Project, select: Sequence[str]) -> tuple[list[tuple[Target, Image]], list[Finding]]:
    """Finds the engine's image of each selected entry as that is now, or else an error."""
    targets = project.select(select)
    engine = Engine.connect()
    found, findings = [], []
    for target in targets if select else runnable(engine, targets):
        tags.check(target.tag, target.spec.arch)
        built = Built.of(engine, project, target)
        if problem := built.problem():
            findings.append(problem)
        elif built.image:
            evidence.declare(built.image.key, built.reference, Terms.of(target.spec))
            found.append((target, built.image))
    return found, findings
