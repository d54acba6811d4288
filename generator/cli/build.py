from typing import Annotated

import typer

from generator.build.builder import Builder
from generator.build.pipeline import build_matrix
from generator.cli import output
from generator.cli.options import Json, Select


def command(
    context: typer.Context,
    select: Select = None,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, help="Images to build side by side.")] = 1,
    builder: Annotated[
        Builder, typer.Option(help="The SDK's classic builder, or BuildKit through buildx.")
    ] = Builder.SDK,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Build every layer again.")] = False,
    as_json: Json = False,
) -> None:
    """Lock and render where needed, then build."""
    built = build_matrix(context.obj, select, builder=builder, workers=jobs, use_cache=not no_cache)
    rows = [image.to_json() | {"status": status} for image, status in built.outcomes.items()]
    lines = (f"{row['status']} {row['image']}" for row in rows)
    output.report(as_json, {"images": rows}, lines, built.findings, built.errors)
