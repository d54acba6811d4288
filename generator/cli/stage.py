from typing import Annotated

import typer

from generator.cli import output, releases
from generator.cli.options import Json
from generator.core import progress
from generator.core.errors import InputError
from generator.lock.project import Project
from generator.oci.compression import Compression
from generator.publish import publishing

Targets = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SELECT | REPOSITORY@DIGEST]...",
        help="Images to push, or staged digests to attach this machine's evidence to.",
        show_default=False,
    ),
]


def command(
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
