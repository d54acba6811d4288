"""Where the tool keeps its state, and writes that a kill or a full disk cannot leave half done."""

import os
import secrets
import shutil
from pathlib import Path

TEMPORARY_SUFFIX = ".gpu-images-tmp"


def state_dir(name: str) -> Path:
    """A folder of the user's state (`evidence`, `logs`), made on first use."""
    default = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "gpu-images"
    path = Path(os.environ.get("GPU_IMAGES_HOME") or default) / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def write_whole(path: Path, content: str | bytes | Path, mode: int = 0o644) -> None:
    """Replaces `path` in one step: a reader sees all of the old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(6)}{TEMPORARY_SUFFIX}")
    try:
        with temporary.open("xb") as file:
            if isinstance(content, Path):
                with content.open("rb") as source:
                    shutil.copyfileobj(source, file)
            else:
                file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        temporary.chmod(mode)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
