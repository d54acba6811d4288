"""From a project's images to a repository: `stage`, and `publish`, which is `stage` and then `promote`."""

from collections.abc import Sequence

from generator.build.current import Built, runnable
from generator.core.findings import Finding, has_error
from generator.distribution.client import Client
from generator.engine import Engine
from generator.lock.project import Project, Target
from generator.oci.compression import Compression
from generator.oci.image import Image
from generator.oci.reference import Repository
from generator.publish import gate, tags
from generator.publish.outcome import Outcome, Row
from generator.publish.promotion import Policy, promote
from generator.publish.staging import Stager, with_evidence
from generator.verify import evidence


def stage(project: Project, select: Sequence[str], repository: Repository, compression: Compression) -> Outcome:
    found, findings = _selected(project, select)
    if not found:
        return Outcome(findings=findings)
    with Client(repository, "pull,push") as client:
        stager = Stager(client, compression, project.matrix.path)
        rows = [with_evidence(client, stager.stage(*built)) for built in found]
        return Outcome(rows, findings, client.uploaded)


def publish(
    project: Project, select: Sequence[str], repository: Repository, compression: Compression, policy: Policy
) -> Outcome:
    """Nothing of a refused image is uploaded, and it does not hold up the others. A dry run is offline."""
    found, refusals = _selected(project, select)
    plan = Outcome()
    passed = []
    for target, image in found:
        known = evidence.load(image.key)
        findings = gate.judge(target.id, known, cuda=image.has_cuda, allow_untested_gpu=policy.allow_untested_gpu)
        if has_error(findings):
            refusals += findings
        else:
            passed.append((target, image))
            plan.rows.append(Row(target.id, None, image.has_cuda, known, (target.tag, target.id)))
            plan.findings += findings
    outcome = plan
    if passed and not policy.dry_run:
        with Client(repository, "pull,push") as client:
            stager = Stager(client, compression, project.matrix.path)
            outcome = promote(client, [stager.stage(*built, promoting=True).digest for built in passed], policy)
    outcome.findings += refusals
    return outcome


def _selected(project: Project, select: Sequence[str]) -> tuple[list[tuple[Target, Image]], list[Finding]]:
    """Each selected entry gives the engine's image of it as it is now, or an error."""
    targets = project.select(select)
    engine = Engine.connect()
    found, findings = [], []
    for target in targets if select else runnable(engine, targets):
        tags.check(target.tag, target.spec.arch)
        built = Built.of(engine, project, target)
        if problem := built.problem():
            findings.append(problem)
        elif built.image:
            found.append((target, built.image))
    return found, findings
