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
    rows = [{"path": str(path), "written": written} for path, written in files.items()]
    lines = (f"Wrote {path}" if written else f"Kept the existing {path}" for path, written in files.items())
    output.report(as_json, {"files": rows}, lines)
    if not as_json and files[context.obj]:
        say("Next: `build onnxruntime`, then `test onnxruntime`.")
