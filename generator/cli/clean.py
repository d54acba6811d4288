from dataclasses import asdict
from typing import Annotated

import typer

from generator.build.current import clean
from generator.cli import output
from generator.cli.options import Json, Select
from generator.engine import Engine
from generator.lock.project import Project


def command(
    context: typer.Context,
    select: Select = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: Json = False,
) -> None:
    """Remove this tool's images, stages, bases and containers from the engine; with SELECT, only those images."""
    only = Project.load(context.obj).select(select) if select else None
    cleaned = clean(Engine.connect(), only, dry_run=dry_run)
    lines = [f"{'would remove' if dry_run else 'removed'} {name}" for name in cleaned.removed]
    lines += [f"kept {name}: in use" for name in cleaned.in_use]
    output.report(as_json, asdict(cleaned), lines or ["Nothing to remove."])
