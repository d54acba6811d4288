from typing import Annotated

import typer

from generator.cli import releases
from generator.cli.options import Json, Select
from generator.lock.project import Project
from generator.oci.compression import Compression
from generator.publish import publishing


def command(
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
