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
    if as_json:
        output.show_json(
            {
                "images": [image.to_json() | {"status": status} for image, status in built.outcomes.items()],
                "findings": [finding.to_json() for finding in built.findings],
                "errors": [error.to_json() for error in built.errors],
            }
        )
    else:
        for image, status in built.outcomes.items():
            output.show(f"{status} {image.reference}")
        output.show_findings(built.findings)
    output.exit_on_failure(built.errors)
    output.exit_on_error(built.findings)
