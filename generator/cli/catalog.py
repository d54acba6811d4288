from pathlib import Path
from typing import Annotated

import typer

from generator.catalog.from_registry import catalog_of
from generator.catalog.page import write_site
from generator.cli import output, releases
from generator.cli.options import Json
from generator.matrix import load_matrix
from generator.publish.listing import read_listing


def command(
    context: typer.Context,
    repository: releases.RepositoryName = None,
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write.")] = Path("site"),
    as_json: Json = False,
) -> None:
    """Write a page and a JSON index of what is published."""
    target = releases.repository(repository, lambda: load_matrix(context.obj))
    catalog, findings = catalog_of(read_listing(str(target)))
    page, index = write_site(catalog, folder)
    if as_json:
        files = [str(page), str(index)]
        output.show_json(catalog.to_json() | {"files": files, "findings": [one.to_json() for one in findings]})
        return
    output.show_findings(findings)
    count = len(catalog.images)
    output.show(f"Wrote {page} and {index}: {count} image{'' if count == 1 else 's'} in {catalog.repository}.")
