"""How this engine hands a GPU to a container, if it can."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import yaml

from generator.engine import Engine

_CDI_KIND = "nvidia.com/gpu"


def attach_method(engine: Engine) -> Literal["gpus", "cdi"] | None:
    """Picks CDI where the engine has an NVIDIA spec, else `--gpus` where it has the container toolkit."""
    info = engine.facts.info
    local = engine.facts.on_unix_socket
    if any(str(device.get("ID")).startswith(f"{_CDI_KIND}=") for device in info.get("DiscoveredDevices") or ()):
        return "cdi"
    # Engines before 28.2 name their spec folders, but not what they found there.
    if local and any(any(cdi_specs(Path(folder))) for folder in info.get("CDISpecDirs") or ()):
        return "cdi"
    if "nvidia" in (info.get("Runtimes") or {}) or (local and shutil.which("nvidia-container-runtime-hook")):
        return "gpus"
    return None


def cdi_specs(folder: Path) -> Iterator[Path]:
    """Finds the files in `folder` that describe NVIDIA's GPUs."""
    for path in sorted((*folder.glob("*.json"), *folder.glob("*.yaml"))):
        with suppress(OSError, yaml.YAMLError):
            spec = yaml.safe_load(path.read_bytes())
            if isinstance(spec, dict) and spec.get("kind") == _CDI_KIND:
                yield path
