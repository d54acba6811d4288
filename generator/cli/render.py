from typing import Annotated

import typer

from generator.build import folders, renderer
from generator.cli import output
from generator.cli.options import Json
from generator.lock.project import Project


def command(
    context: typer.Context,
    check: Annotated[bool, typer.Option("--check", help="Write nothing, and fail on drift.")] = False,
    as_json: Json = False,
) -> None:
    """Write each image's Dockerfile from its lock, offline."""
    written: list[str] = []
    removed: list[str] = []
    if check:
        findings = renderer.drift(Project.load(context.obj))
    else:
        with folders.exclusive(context.obj):
            project = Project.load(context.obj)
            written, removed = renderer.render_images(project, project.images), folders.remove_orphans(project)
        findings = renderer.unlocked(project)
    if as_json:
        output.show_json({"written": written, "removed": removed, "findings": [f.to_json() for f in findings]})
    else:
        lines = [*(f"wrote {name}" for name in written), *(f"removed {name}" for name in removed)]
        if lines or not findings:
            output.show("\n".join(lines) or "Every folder is up to date.")
        output.show_findings(findings)
    output.exit_on_error(findings)
