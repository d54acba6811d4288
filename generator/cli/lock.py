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
    rows = [image.to_json() | {"changed": image.id in locked.changed} for image in locked.images]
    lines = [f"{'locked' if row['changed'] else 'unchanged'} {row['id']}" for row in rows]
    lines += [f"removed {name}" for name in removed]
    output.report(as_json, {"images": rows, "removed": removed}, lines, locked.findings, locked.errors)
