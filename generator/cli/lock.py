from typing import Annotated

import typer

from generator.build import folders
from generator.build.locker import lock_images
from generator.cli import output
from generator.cli.options import Json, Select
from generator.lock.project import Project


def command(
    context: typer.Context,
    select: Select = None,
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Take the newest versions that fit.")] = False,
    system: Annotated[bool, typer.Option("--system", help="Refresh only the base and its security fixes.")] = False,
    as_json: Json = False,
) -> None:
    """Resolve exact versions and hashes into dockerfiles/<id>/lock.json."""
    with folders.exclusive(context.obj):
        project = Project.load(context.obj)
        locked = lock_images(project, project.select(select), upgrade=upgrade, system=system)
        removed = folders.remove_orphans(Project.load(context.obj))
    if as_json:
        output.show_json(
            {
                "images": [image.to_json() | {"changed": image.id in locked.changed} for image in locked.images],
                "removed": removed,
                "findings": [finding.to_json() for finding in locked.findings],
                "errors": [error.to_json() for error in locked.errors],
            }
        )
    else:
        for image in locked.images:
            output.show(f"{'locked' if image.id in locked.changed else 'unchanged'} {image.id}")
        for name in removed:
            output.show(f"removed {name}")
        output.show_findings(locked.findings)
    output.exit_on_failure(locked.errors)
    output.exit_on_error(locked.findings)
