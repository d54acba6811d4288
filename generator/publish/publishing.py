"""From a project's images to a repository: `stage`, and `publish`, which is `stage` and then `promote`."""

from collections.abc import Sequence

from generator.core.errors import MachineError
from generator.core.findings import Finding, has_error
from generator.distribution.client import Client
from generator.engine import Engine
from generator.engine.platforms import can_run
from generator.lock.project import Project
from generator.oci.compression import Compression
from generator.oci.reference import Repository
from generator.publish import gate
from generator.publish.built import Built, find_built
from generator.publish.outcome import Outcome, Row
from generator.publish.promotion import Policy, promote
from generator.publish.staging import Stager, with_evidence
from generator.publish.stored import has_cuda
from generator.verify import evidence


def stage(project: Project, select: Sequence[str], repository: Repository, compression: Compression) -> Outcome:
    engine, found, findings = _selected(project, select)
    if not found:
        return Outcome(findings=findings)
    with Client(repository, "pull,push") as client:
        stager = Stager(engine, client, compression, project.matrix.path)
        rows = [with_evidence(client, stager.stage(built)) for built in found]
        return Outcome(rows, findings, client.uploaded)


def publish(
    project: Project, select: Sequence[str], repository: Repository, compression: Compression, policy: Policy
) -> Outcome:
    """Nothing of a refused image is uploaded, and it does not hold up the others. A dry run is offline."""
    engine, found, refusals = _selected(project, select)
    plan = Outcome()
    passed = []
    for built in found:
        image, cuda, known = built.image, has_cuda(built.info.labels), evidence.load(built.key)
        findings = gate.judge(image.id, known, cuda=cuda, allow_untested_gpu=policy.allow_untested_gpu)
        if has_error(findings):
            refusals += findings
        else:
            passed.append(built)
            plan.rows.append(Row(image.id, None, cuda, known, (image.tag, image.id)))
            plan.findings += findings
    outcome = plan
    if passed and not policy.dry_run:
        with Client(repository, "pull,push") as client:
            stager = Stager(engine, client, compression, project.matrix.path)
            outcome = promote(client, [stager.stage(built, promoting=True).digest for built in passed], policy)
    outcome.findings += refusals
    return outcome


def _selected(project: Project, select: Sequence[str]) -> tuple[Engine, list[Built], list[Finding]]:
    entries = project.select(select)
    engine = Engine.connect()
    if entries and not select:
        runnable = {arch for arch in {entry.spec.arch for entry in entries} if can_run(engine, arch)}
        entries = [entry for entry in entries if entry.spec.arch in runnable]
        if not entries:
            raise MachineError(f"This engine can run no image of {project.matrix.path}.", "Name the images.")
    return engine, *find_built(engine, project, entries)
