"""The files that a new project starts from."""

import json
import os
from importlib.resources import files
from pathlib import Path

from generator.core.errors import InputError
from generator.core.files import write_atomically
from generator.matrix.model import json_schema

WORKFLOW = Path(".github/workflows/publish.yml")


def start_project(matrix: Path, *, workflow: bool = False) -> dict[Path, bool]:
    """Writes the starter files that do not exist yet. Returns every file, and whether it was written."""
    contents = {
        matrix: (files(__name__) / "images.yaml").read_bytes(),
        matrix.parent / "images.schema.json": json.dumps(json_schema(), indent=2).encode() + b"\n",
    }
    asked_for = matrix.parent / WORKFLOW if workflow else matrix
    if workflow:
        contents[asked_for] = (files(__name__) / WORKFLOW.name).read_bytes()
    if os.path.lexists(asked_for):
        raise InputError(f"{asked_for} already exists, and `init` overwrites nothing.", "Move it away to start afresh.")
    missing = [path for path in contents if not os.path.lexists(path)]
    for path in missing:
        try:
            write_atomically(path, contents[path])
        except (FileExistsError, NotADirectoryError) as error:
            raise InputError(f"Cannot write {path}: a file stands where its folder should be.") from error
    return {path: path in missing for path in contents}
