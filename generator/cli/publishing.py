"""The commands that put images into a registry."""

from typing import Annotated

import typer

from generator.cli import output, releases
from generator.cli.options import Json, Select
from generator.core import progress
from generator.core.errors import InputError
from generator.lock.project import Project
from generator.oci.compression import Compression
from generator.publish import publishing
from generator.publish.promotion import promote_references


def publish_command(
    context: typer.Context,
    select: Select = None,
    repository: releases.RepositoryName = None,
    allow_untested_gpu: releases.AllowUntestedGpu = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what passes; contact no registry.")] = False,
    compression: releases.LayerCompression = Compression.GZIP,
    sign: releases.Sign = False,
    key: releases.SigningKey = None,
    as_json: Json = False,
) -> None:
    """Push and tag the images that passed their tests."""
    project = Project.load(context.obj)
    target = releases.repository(repository, project.matrix)
    policy = releases.policy(allow_untested_gpu, dry_run, sign, key)
    outcome = publishing.publish(project, select or (), target, compression, policy)
    releases.show(outcome, f"would be published to {target}" if dry_run else "published", as_json)


Targets = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SELECT | REPOSITORY@DIGEST]...",
        help="Images to push, or staged digests to attach this machine's evidence to.",
        show_default=False,
    ),
]


def stage_command(
    context: typer.Context,
    targets: Targets = None,
    repository: releases.RepositoryName = None,
    compression: releases.LayerCompression = Compression.GZIP,
    as_json: Json = False,
) -> None:
    """Push images by digest with their evidence so far, and no tag. Prints each REPOSITORY@DIGEST."""
    digests = [target for target in targets or () if "@" in target]
    if not digests:
        project = Project.load(context.obj)
        target = releases.repository(repository, project.matrix)
        outcome = publishing.stage(project, targets or (), target, compression)
    elif digests != targets or (repository and not digests[0].startswith(f"{repository}@")):
        raise InputError("A REPOSITORY@DIGEST goes with neither SELECT nor another --repository.")
    else:
        outcome = publishing.stage_evidence(digests)
    if as_json:
        output.show_json(outcome.to_json())
    else:
        # Scripts read stdout, so it holds the references alone.
        for row in outcome.rows:
            progress.say(f"{row.id}: {releases.test_status(row)}")
            output.show(row.reference or "")
        for finding in outcome.findings:
            progress.say(f"{finding.severity}: {finding.message}\n{finding.remedy}")
    output.exit_on_error(outcome.findings)


def promote_command(
    references: Annotated[list[str], typer.Argument(metavar="REPOSITORY@DIGEST...", help="What `stage` printed.")],
    allow_untested_gpu: releases.AllowUntestedGpu = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what passes; write nothing.")] = False,
    sign: releases.Sign = False,
    key: releases.SigningKey = None,
    as_json: Json = False,
) -> None:
    """Tag the staged images that passed their tests."""
    outcome = promote_references(references, releases.policy(allow_untested_gpu, dry_run, sign, key))
    releases.show(outcome, "would be promoted" if dry_run else "promoted", as_json)
