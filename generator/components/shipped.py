"""The files that recipes put into an image's folder."""

from pathlib import Path

_FILES = Path(__file__).parent / "files"


def shipped(folder: str) -> dict[str, bytes]:
    """Each file of a folder under files/, by its path from there."""
    return {f"{folder}/{path.name}": path.read_bytes() for path in sorted((_FILES / folder).iterdir())}
