"""The files that a new project starts from."""

import json
import os
from importlib.resources import files
from pathlib import Path

from generator.core.errors import InputError
from generator.matrix.model import json_schema

SCHEMA_FILE = "images.schema.json"
WORKFLOW = Path(".github/workflows/publish.yml")


def start_project(matrix: Path, *, workflow: bool = False) -> dict[Path, bool]:
    """Writes the starter files that do not exist yet. Returns every file, and whether it was written."""
    contents = {
        matrix: (files(__name__) / "images.yaml").read_bytes(),
        matrix.parent / SCHEMA_FILE: json.dumps(json_schema(), indent=2).encode() + b"\n",
    }
    if workflow:
        contents[matrix.parent / WORKFLOW] = (files(__name__) / WORKFLOW.name).read_bytes()
    asked_for = matrix.parent / WORKFLOW if workflow else matrix
    if os.path.lexists(asked_for):
        raise InputError(f"{asked_for} already exists, and `init` overwrites nothing.", "Move it away to start afresh.")
    return {path: _write_new(path, content) for path, content in contents.items()}


def _write_new(path: Path, content: bytes) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot write {path}: a file stands where its folder should be.") from error
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()
        raise
    return True
