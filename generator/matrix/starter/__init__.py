"""The files that a new project starts from."""

import os
from importlib.resources import files
from pathlib import Path

from generator.core.errors import InputError

SCHEMA_FILE = "images.schema.json"
WORKFLOW = Path(".github/workflows/publish.yml")


def start_project(matrix: Path, *, workflow: bool = False) -> dict[Path, bool]:
    """Writes the starter files that do not exist yet. Returns every file, and whether it was written."""
    wanted = {matrix: "images.yaml", matrix.parent / SCHEMA_FILE: SCHEMA_FILE}
    if workflow:
        wanted[matrix.parent / WORKFLOW] = WORKFLOW.name
    asked_for = matrix.parent / WORKFLOW if workflow else matrix
    if os.path.lexists(asked_for):
        raise InputError(f"{asked_for} already exists, and `init` overwrites nothing.", "Move it away to start afresh.")
    contents = {path: (files(__name__) / name).read_bytes() for path, name in wanted.items()}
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
