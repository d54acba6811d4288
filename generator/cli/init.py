from typing import Annotated

import typer

from generator.cli import output
from generator.cli.options import Json
from generator.core.progress import say
from generator.matrix.starter import start_project

Workflow = Annotated[bool, typer.Option("--workflow", help="Also write a GitHub Actions workflow that publishes.")]


def command(context: typer.Context, workflow: Workflow = False, as_json: Json = False) -> None:
    """Write a starter images.yaml. Nothing is overwritten."""
    files = start_project(context.obj, workflow=workflow)
    if as_json:
        output.show_json({"files": [{"path": str(path), "written": written} for path, written in files.items()]})
        return
    for path, written in files.items():
        output.show(f"Wrote {path}" if written else f"Kept the existing {path}")
    if files[context.obj]:
        say("Next: `build onnxruntime`, then `test onnxruntime`.")
