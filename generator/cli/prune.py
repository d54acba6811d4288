from dataclasses import asdict
from typing import Annotated

import typer

from generator.cli import output, releases
from generator.cli.options import Json
from generator.publish.pruning import prune


def command(
    context: typer.Context,
    repository: releases.RepositoryName = None,
    keep: Annotated[int, typer.Option(min=1, help="Builds to keep of each id and matrix.")] = 3,
    delete: Annotated[bool, typer.Option("--delete", help="Really delete. Without it this is a dry run.")] = False,
    as_json: Json = False,
) -> None:
    """Delete old builds from the repository."""
    target = releases.repository(repository, context.obj)
    deletions = prune(target, keep, delete=delete)
    lines = [f"Nothing to prune in {target}."]
    if deletions:
        table = output.table(["KIND", "OF", "DIGEST"], ((one.kind, one.name, one.digest) for one in deletions))
        lines = [table, f"Deleted from {target}." if delete else f"A dry run: --delete removes these from {target}."]
    output.report(
        as_json, {"repository": str(target), "deleted": delete, "manifests": list(map(asdict, deletions))}, lines
    )
